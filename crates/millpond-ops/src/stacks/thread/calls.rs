//! System calls in words.

use std::fs;
use std::os::fd::RawFd;

use nix::libc;
use nix::sys::socket::{SockaddrStorage, getpeername};

/// What a thread in this call is doing, and the other end if it is about a socket. Paths are left
/// out, since this goes into alerts.
pub(super) fn doing(number: i64, first_argument: u64) -> (String, Option<String>) {
    let (number, descriptor) = (number as libc::c_long, first_argument as RawFd);
    let verb = match number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_pread64 => "reading",
        libc::SYS_recvfrom | libc::SYS_recvmsg => "reading",
        libc::SYS_write | libc::SYS_writev | libc::SYS_pwrite64 => "writing to",
        libc::SYS_sendto | libc::SYS_sendmsg => "writing to",
        _ => {
            let activity = other(number).map_or(format!("in system call {number}"), str::to_owned);
            return (activity, is_epoll(number).then(|| only_peer(descriptor)).flatten());
        }
    };
    let target = fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
    match target.to_string_lossy().split(':').next() {
        Some("socket") => (format!("{verb} a socket"), peer(descriptor)),
        Some("pipe") => (format!("{verb} a pipe"), None),
        _ => (format!("{verb} a file"), None),
    }
}

fn peer(descriptor: RawFd) -> Option<String> {
    let address: SockaddrStorage = getpeername(descriptor).ok()?;
    let is_network = address.as_sockaddr_in().is_some() || address.as_sockaddr_in6().is_some();
    is_network.then(|| address.to_string())
}

fn is_epoll(number: libc::c_long) -> bool {
    #[cfg(target_arch = "x86_64")]
    if number == libc::SYS_epoll_wait {
        return true;
    }
    number == libc::SYS_epoll_pwait
}

/// The peer of the one connection that `epoll` watches. A blocking client that is built on an async
/// one, as the `postgres` crate is, waits so.
fn only_peer(epoll: RawFd) -> Option<String> {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{epoll}")).ok()?;
    let watched =
        info.lines().filter_map(|line| line.strip_prefix("tfd:")?.split_whitespace().next());
    let mut peers = watched.filter_map(|descriptor| peer(descriptor.parse().ok()?));
    peers.next().filter(|_| peers.next().is_none())
}

fn other(number: libc::c_long) -> Option<&'static str> {
    const POLLING: &str = "waiting for a socket or file to be ready";
    Some(match number {
        libc::SYS_futex => "waiting for another thread",
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => "sleeping",
        libc::SYS_connect => "connecting",
        libc::SYS_accept4 => "waiting for a connection",
        libc::SYS_ppoll | libc::SYS_pselect6 | libc::SYS_epoll_pwait => POLLING,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll | libc::SYS_select | libc::SYS_epoll_wait => POLLING,
        libc::SYS_fsync | libc::SYS_fdatasync => "syncing a file",
        libc::SYS_flock | libc::SYS_fcntl => "locking a file",
        libc::SYS_openat => "opening a file",
        libc::SYS_wait4 | libc::SYS_waitid => "waiting for a child process",
        _ => return None,
    })
}
