//! Linux shows each loopback packet twice, leaving and arriving, and libpcap discards the first copy. Discarding it in
//! the kernel instead halves the server's cost and the buffer's load, and makes the count of drops true.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use std::io;
use std::os::fd::RawFd;

/// Puts a test in front of the socket's filter. libpcap's own language has none that it can run in the kernel.
pub fn discard_leaving_copies(socket: RawFd) -> io::Result<()> {
    let instruction = |code: u32, k: u32, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |field| instruction(BPF_LD | BPF_W | BPF_ABS, (libc::SKF_AD_OFF + field) as u32, 0);
    let unless_equal = |value, skip| instruction(BPF_JMP | BPF_JEQ | BPF_K, value, skip);
    let mut program = vec![
        load(libc::SKF_AD_HATYPE),
        unless_equal(libc::ARPHRD_LOOPBACK.into(), 3),
        load(libc::SKF_AD_PKTTYPE),
        unless_equal(libc::PACKET_OUTGOING.into(), 1),
        instruction(BPF_RET | BPF_K, 0, 0),
    ];
    let mut filter = vec![instruction(0, 0, 0); libc::BPF_MAXINSNS as usize];
    let mut length = filter.len() as libc::socklen_t;
    let check = |result| if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: for this option the length counts instructions, and `filter` has room for that many.
    check(unsafe {
        libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_GET_FILTER, filter.as_mut_ptr().cast(), &mut length)
    })?;
    match length {
        0 => program.push(instruction(BPF_RET | BPF_K, u32::MAX, 0)),
        _ => program.extend(&filter[..length as usize]),
    }
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let size = size_of_val(&program) as libc::socklen_t;
    // SAFETY: the pointer and the length describe a vector that outlives the call, in which the kernel copies it.
    check(unsafe {
        libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, (&raw const program).cast(), size)
    })
}
