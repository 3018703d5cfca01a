//! The probes in OpenSSL's calls, each for one process.

use super::kernel;
use super::target::Target;
use anyhow::{Context, Result, ensure};
use aya::Ebpf;
use aya::programs::uprobe::{UProbeError, UProbeLink, UProbeScope};
use aya::programs::{ProgramError, UProbe};
use procfs::process::{MMPermissions, MMapPath, Process};
use std::num::NonZeroU32;
use std::path::PathBuf;

const RETURN: &str = "ssl_return";
/// Each function, and the program for its entry.
const TRANSFERS: [(&str, &str); 4] = [
    ("SSL_read", "ssl_read"),
    ("SSL_write", "ssl_write"),
    ("SSL_read_ex", "ssl_read_ex"),
    ("SSL_write_ex", "ssl_write_ex"),
];
/// It shows the socket of a client that does its own writing, as asyncio does.
const HANDSHAKE: (&str, &str) = ("SSL_do_handshake", "ssl_handshake");

struct Place {
    pid: NonZeroU32,
    file: PathBuf,
    function: &'static str,
    program: &'static str,
}

pub struct Uprobes {
    ebpf: Ebpf,
    places: Vec<Place>,
    links: Vec<UProbeLink>,
}

impl Uprobes {
    pub fn load(ebpf: Ebpf) -> Result<Uprobes> {
        let mut uprobes = Uprobes { ebpf, places: Vec::new(), links: Vec::new() };
        for name in TRANSFERS.iter().chain([&HANDSHAKE]).map(|(_, program)| *program).chain([RETURN]) {
            program(&mut uprobes.ebpf, name).load().map_err(kernel::explain)?;
        }
        Ok(uprobes)
    }

    /// Says whether the process has OpenSSL.
    pub fn attach(&mut self, target: &Target) -> Result<bool> {
        let process = Process::new(target.pid.get() as i32)?;
        let is_filtered = process.status()?.seccomp == Some(libc::SECCOMP_MODE_FILTER);
        let files = libraries(&process).context(kernel::NO_PERMISSION)?;
        let returns = TRANSFERS.map(|(function, _)| (function, RETURN));
        let programs = TRANSFERS.into_iter().chain((!target.is_server).then_some(HANDSHAKE)).chain(returns);
        let known = self.places.len();
        for (file, (function, program)) in files.iter().flat_map(|file| programs.clone().map(move |it| (file, it))) {
            ensure!(
                !(program == RETURN && self.places.len() > known && is_filtered)
                    || !kernel::return_probes_break_filtered_processes(),
                "this kernel would crash {target}, which runs under a seccomp filter, at a probe in OpenSSL. Linux \
                 6.12.14 and 6.13.3 have mended that"
            );
            let place = Place { pid: target.pid, file: file.clone(), function, program };
            match place.attach(&mut self.ebpf) {
                Err(ProgramError::UProbeError(UProbeError::SymbolError { .. })) => continue,
                link => self.links.push(link.map_err(kernel::explain)?),
            }
            self.places.push(place);
        }
        Ok(self.places.len() > known)
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn detach(&mut self) {
        self.links.clear();
    }

    /// To the processes that are left.
    pub fn attach_again(&mut self) -> Result<()> {
        for place in self.places.iter().filter(|place| place.file.exists()) {
            self.links.push(place.attach(&mut self.ebpf)?);
        }
        Ok(())
    }
}

impl Place {
    fn attach(&self, ebpf: &mut Ebpf) -> Result<UProbeLink, ProgramError> {
        let program = program(ebpf, self.program);
        let link = program.attach(self.function, &self.file, UProbeScope::OneProcess(self.pid))?;
        program.take_link(link)
    }
}

fn program<'a>(ebpf: &'a mut Ebpf, name: &str) -> &'a mut UProbe {
    ebpf.program_mut(name).and_then(|it| it.try_into().ok()).expect("it is in the object")
}

/// The files that may hold OpenSSL, by paths that also reach into a container, and to a file that an upgrade replaced.
fn libraries(process: &Process) -> Result<Vec<PathBuf>> {
    let program = process.exe()?;
    let mut maps: Vec<_> = process.maps()?.into_iter().filter(|it| it.perms.contains(MMPermissions::EXECUTE)).collect();
    maps.retain(|it| match &it.pathname {
        MMapPath::Path(path) => {
            *path == program || path.file_name().is_some_and(|it| it.to_string_lossy().contains("ssl"))
        }
        _ => false,
    });
    maps.dedup_by_key(|it| (it.dev, it.inode));
    Ok(maps
        .iter()
        .map(|it| format!("/proc/{}/map_files/{:x}-{:x}", process.pid, it.address.0, it.address.1).into())
        .collect())
}
