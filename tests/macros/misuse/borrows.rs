//! Nothing outlives what it borrows.

use gpm::runtime::{EnterGuard, Handle};
use gpm::task::{JoinHandle, LocalSet};
use std::mem::MaybeUninit;

fn task(borrowed: &u8) {
    gpm::spawn(async move { *borrowed });
}

fn job(borrowed: &u8) {
    gpm::task::spawn_blocking(move || *borrowed);
}

fn local_task(borrowed: &u8) {
    gpm::task::spawn_local(async move { *borrowed });
}

fn task_of_a_set(set: &LocalSet, borrowed: &u8) {
    set.spawn_local(async move { *borrowed });
}

fn output<'a>(task: JoinHandle<&'a u8>) -> JoinHandle<&'static u8> {
    task
}

fn channel<'a>(sender: gpm::sync::chan::Sender<&'static u8>) -> gpm::sync::chan::Sender<&'a u8> {
    sender
}

fn guard(handle: &Handle) -> EnterGuard<'static> {
    handle.enter()
}

fn filled(stream: &'static gpm::net::TcpStream, buf: &mut [MaybeUninit<u8>]) -> &'static [u8] {
    stream.try_read_uninit(buf).unwrap()
}

gpm::task_local!(static KEY: u8);

fn task_local() -> &'static u8 {
    KEY.with(|value| value)
}

fn main() {}
