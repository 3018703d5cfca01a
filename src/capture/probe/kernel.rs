//! Loads the probes, and names what a kernel or a user lacks for that.

use anyhow::{Context, Result, anyhow, ensure};
use aya::programs::tp_btf::BtfTracePointLink;
use aya::programs::{BtfTracePoint, ProgramError};
use aya::{Btf, Ebpf, EbpfLoader};
use procfs::KernelVersion;
use std::os::unix::fs::MetadataExt;

const OBJECT: &[u8] = aya::include_bytes_aligned!("bpf/probes.o");
/// The inode of the first namespace of process ids.
const FIRST_NAMESPACE: u64 = 0xefff_fffc;
const OTHER_WAYS: &str = "Without probes, --keylog decrypts a capture.";

pub const NO_PERMISSION: &str = "no permission to attach probes. Run resptap with sudo. In a container it needs the \
    host's process ids, and CAP_SYS_ADMIN, CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH. A kernel in lockdown \
    (/sys/kernel/security/lockdown) allows none.";

pub struct Programs {
    pub ebpf: Ebpf,
    /// Since Linux 6.3, a tracepoint tells when bytes reach a socket.
    pub knows_arrivals: bool,
}

/// The tracepoints run for every process, and pass over those that have no role.
pub struct Tracepoints(#[allow(dead_code, reason = "dropping them detaches them")] Vec<BtfTracePointLink>);

pub fn check() -> Result<()> {
    ensure!(cfg!(target_arch = "x86_64"), "probes need x86-64, and this is {}. {OTHER_WAYS}", std::env::consts::ARCH);
    let has = |right| caps::has_cap(None, caps::CapSet::Effective, right).unwrap_or(false);
    ensure!(has(caps::Capability::CAP_SYS_ADMIN), NO_PERMISSION);
    Ok(())
}

/// Until they were mended, these kernels returned from a probed function by a system call that seccomp filters forbid.
pub fn return_probes_break_filtered_processes() -> bool {
    KernelVersion::current()
        .is_ok_and(|it| matches!((it.major, it.minor, it.patch), (6, 11, _) | (6, 12, ..14) | (6, 13, ..3)))
}

impl Programs {
    pub fn load(ring_bytes: u32) -> Result<(Programs, Btf)> {
        let types = Btf::from_sys_fs().with_context(|| {
            format!("probes need /sys/kernel/btf/vmlinux: a kernel with CONFIG_DEBUG_INFO_BTF, and /sys mounted. {OTHER_WAYS}")
        })?;
        let namespace = std::fs::metadata("/proc/self/ns/pid")?.ino();
        let namespace = if namespace == FIRST_NAMESPACE { 0 } else { namespace as u32 };
        let mut loader = EbpfLoader::new();
        loader.btf(Some(&types)).override_global("pid_namespace", &namespace, true).map_max_entries("ring", ring_bytes);
        let ebpf = loader.load(OBJECT).map_err(explain)?;
        Ok((Programs { ebpf, knows_arrivals: false }, types))
    }

    pub fn attach_tracepoints(&mut self, types: &Btf) -> Result<Tracepoints> {
        let mut attach = |name, tracepoint| {
            let program: &mut BtfTracePoint = self.ebpf.program_mut(name).expect("it is in the object").try_into()?;
            program.load(tracepoint, types)?;
            program.attach().and_then(|link| program.take_link(link))
        };
        let arrivals = match attach("arrival", "sk_data_ready") {
            Err(ProgramError::Btf(_)) => None,
            link => Some(link),
        };
        self.knows_arrivals = arrivals.is_some();
        let all = [attach("system_call", "sys_exit"), attach("process_exit", "sched_process_exit")];
        all.into_iter().chain(arrivals).collect::<Result<_, _>>().map(Tracepoints).map_err(explain)
    }
}

pub fn explain(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    let code = error.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()?.raw_os_error());
    if code == Some(libc::EPERM) {
        return anyhow!(NO_PERMISSION);
    }
    // A verifier's log has thousands of lines, and its complaint is among the last.
    let text = format!("{error:#}");
    let lines: Vec<_> = text.lines().collect();
    anyhow!(
        "this kernel does not take the probes, which need Linux 5.15 or later with CONFIG_BPF_EVENTS and \
         CONFIG_UPROBE_EVENTS. {OTHER_WAYS} It said:\n{}",
        lines[lines.len().saturating_sub(6)..].join("\n")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_object_was_compiled_from_these_sources() {
        let source = |name| std::fs::read(format!("src/capture/probe/bpf/{name}")).unwrap();
        let sources = ["kernel.h", "ring.h", "sockets.h", "streams.h", "probes.c"].map(source).concat();
        let hash = sha1_smol::Sha1::from(sources).digest().to_string();
        assert!(memchr::memmem::find(super::OBJECT, hash.as_bytes()).is_some(), "run src/capture/probe/bpf/build.sh");
    }
}
