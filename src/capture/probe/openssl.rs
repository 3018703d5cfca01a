//! The probes in OpenSSL's calls, each for one process.

use super::kernel;
use super::spots::{self, Function};
use super::target::Target;
use anyhow::{Context, Result, ensure};
use aya::Ebpf;
use aya::programs::uprobe::{UProbeLink, UProbeScope};
use aya::programs::{ProgramError, UProbe};
use procfs::process::{MMPermissions, MMapPath, Process};
use std::fs::File;
use std::num::NonZeroU32;
use std::path::PathBuf;

/// It shows the socket of a client that does its own writing, as asyncio does.
const HANDSHAKE: &str = "SSL_do_handshake";
/// The program for a function's entry has its name.
const FUNCTIONS: [&str; 5] = ["SSL_read", "SSL_write", "SSL_read_ex", "SSL_write_ex", HANDSHAKE];
/// The programs for a result: just before the return, and after it.
const EXIT: &str = "ssl_exit";
const RETURN: &str = "ssl_return";

struct Place {
    pid: NonZeroU32,
    file: PathBuf,
    offset: u64,
    program: &'static str,
}

pub struct Uprobes {
    ebpf: Ebpf,
    places: Vec<Place>,
    links: Vec<UProbeLink>,
}

impl Uprobes {
    pub fn load(mut ebpf: Ebpf) -> Result<Uprobes> {
        for name in FUNCTIONS.into_iter().chain([EXIT, RETURN]) {
            program(&mut ebpf, name).load().map_err(kernel::explain)?;
        }
        Ok(Uprobes { ebpf, places: Vec::new(), links: Vec::new() })
    }

    /// Says whether the process has OpenSSL.
    pub fn attach(&mut self, target: &Target) -> Result<bool> {
        let process = Process::new(target.pid.get() as i32)?;
        let places = places(&process, target).context(kernel::NO_PERMISSION)?;
        let is_filtered = process.status()?.seccomp == Some(libc::SECCOMP_MODE_FILTER);
        let is_at_risk = is_filtered && places.iter().any(|place| place.program == RETURN);
        ensure!(
            !is_at_risk || !kernel::return_probes_break_filtered_processes(),
            "this kernel would crash {target}, which runs under a seccomp filter, at a probe in OpenSSL. Linux 6.12.14 \
             and 6.13.3 have mended that"
        );
        for place in &places {
            self.links.push(place.attach(&mut self.ebpf).map_err(kernel::explain)?);
        }
        let has_openssl = !places.is_empty();
        self.places.extend(places);
        Ok(has_openssl)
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
        let link = program.attach(self.offset, &self.file, UProbeScope::OneProcess(self.pid))?;
        program.take_link(link)
    }
}

fn program<'a>(ebpf: &'a mut Ebpf, name: &str) -> &'a mut UProbe {
    ebpf.program_mut(name).and_then(|it| it.try_into().ok()).expect("it is in the object")
}

fn places(process: &Process, target: &Target) -> Result<Vec<Place>> {
    let mut places = Vec::new();
    for file in libraries(process)? {
        let functions = FUNCTIONS.into_iter().zip(spots::find(File::open(&file)?, FUNCTIONS));
        // The servers call no others.
        for (name, function) in functions.take(if target.is_server { 2 } else { FUNCTIONS.len() }) {
            let Some(Function { offset, spots }) = function else { continue };
            let programs = match spots {
                _ if name == HANDSHAKE => vec![(name, 0)],
                Some([entry, exit]) => vec![(name, entry), (EXIT, exit)],
                None => vec![(name, 0), (RETURN, 0)],
            };
            let place = |(program, spot)| Place { pid: target.pid, file: file.clone(), offset: offset + spot, program };
            places.extend(programs.into_iter().map(place));
        }
    }
    Ok(places)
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
