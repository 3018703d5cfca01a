//! Memory that is shared with the probes. Older kernels refuse all other access to a map once privileges are gone.

use aya::maps::MapData;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::AtomicU64;

/// `struct control` of `bpf/ring.h`.
#[repr(C)]
pub struct Control {
    pub epoch: AtomicU64,
    pub lost_records: AtomicU64,
}

impl Control {
    pub fn of(map: &MapData) -> io::Result<&'static Control> {
        let (access, descriptor) = (libc::PROT_READ | libc::PROT_WRITE, map.fd().as_fd().as_raw_fd());
        // SAFETY: the mapping is new, aligned and never removed, and any bits are valid atomics.
        unsafe {
            match libc::mmap(std::ptr::null_mut(), size_of::<Control>(), access, libc::MAP_SHARED, descriptor, 0) {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                start => Ok(&*start.cast()),
            }
        }
    }
}
