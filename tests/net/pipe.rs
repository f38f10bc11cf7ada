//! Pipes and FIFOs.

use crate::common::*;
use gpm::net::unix::pipe::{OpenOptions, Receiver, Sender, pipe};
use rustix::fs::{CWD, Mode, mkfifoat};

pub fn fifo() -> TempPath {
    let path = temp_path();
    mkfifoat(CWD, &path.0, Mode::RWXU).unwrap();
    path
}

#[test]
fn a_dump_shows_the_line_that_waits_on_a_pipe() {
    run(1, async || {
        let (_sender, receiver) = pipe().unwrap();
        let line = line!() + 1;
        spawn_asleep(async move { receiver.ready(Interest::READABLE).await });
        let dump = gpm::runtime::Handle::current().dump();
        assert_eq!(dump.tasks()[0].wait_site().map(|site| site.line()), Some(line));
    });
}

#[test]
fn a_pipe_carries_more_than_it_holds() {
    run(2, async || {
        let (mut sender, mut receiver) = pipe().unwrap();
        let writer = spawn_asleep(async move { sender.write_all(&pattern(1 << 20)).await });
        let mut received = Vec::new();
        receiver.read_to_end(&mut received).await.unwrap();
        assert!(received == pattern(1 << 20));
        writer.await.unwrap().unwrap();
    });
}

#[test]
fn closing_the_sender_ends_the_stream_and_its_writes() {
    run(1, async || {
        let (mut sender, mut receiver) = pipe().unwrap();
        sender.write_all(b"last").await.unwrap();
        sender.close().await.unwrap();
        let mut received = String::new();
        receiver.read_to_string(&mut received).await.unwrap();
        assert_eq!(received, "last");

        sender.close().await.unwrap();
        assert_eq!(kind_of(sender.write(b"x").await), ErrorKind::BrokenPipe);
        assert_eq!(kind_of(sender.writable().await), ErrorKind::BrokenPipe);
        assert_eq!(kind_of(sender.into_blocking_fd()), ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_fifo_waits_for_its_first_writer_and_sleeps_again_for_the_next() {
    run(2, async || {
        let path = fifo();
        let no_receiver = OpenOptions::new().open_sender(&path.0).unwrap_err();
        assert_eq!(no_receiver.raw_os_error(), Some(libc::ENXIO));

        let mut receiver = OpenOptions::new().open_receiver(&path.0).unwrap();
        let reader = spawn_asleep(async move {
            let mut text = String::new();
            receiver.read_to_string(&mut text).await.unwrap();
            (text, receiver)
        });
        OpenOptions::new().open_sender(&path.0).unwrap().write_all(b"one").await.unwrap();
        let (text, mut receiver) = reader.await.unwrap();
        assert_eq!(text, "one");

        let mut sender = OpenOptions::new().open_sender(&path.0).unwrap();
        let reader = spawn_asleep(async move { receiver.read(&mut [0; 8]).await });
        sender.write_all(b"next").await.unwrap();
        assert_eq!(reader.await.unwrap().unwrap(), 4);
    });
}

#[test]
fn a_fifo_opened_both_ways_needs_no_other_end() {
    run(1, async || {
        let path = fifo();
        let sender = OpenOptions::new().read_write(true).open_sender(&path.0).unwrap();
        sender.try_write(b"kept").unwrap();
        let mut receiver = OpenOptions::new().open_receiver(&path.0).unwrap();
        assert_eq!(receiver.read(&mut [0; 8]).await.unwrap(), 4);
    });
}

#[test]
fn only_a_pipe_in_the_right_direction_is_taken() {
    run(1, async || {
        let (reader, writer) = io::pipe().unwrap();
        assert_eq!(kind_of(Sender::from_owned_fd(reader.into())), ErrorKind::InvalidInput);
        assert_eq!(kind_of(Receiver::from_owned_fd(writer.into())), ErrorKind::InvalidInput);

        let path = temp_path();
        let file = std::fs::File::create(&path.0).unwrap();
        assert_eq!(kind_of(Sender::from_file(file)), ErrorKind::InvalidInput);
        assert_eq!(kind_of(OpenOptions::new().open_receiver(&path.0)), ErrorKind::InvalidInput);
        let unpollable = OpenOptions::new().unchecked(true).open_receiver(&path.0);
        assert_eq!(kind_of(unpollable), ErrorKind::PermissionDenied);
    });
}

#[test]
fn an_end_is_made_non_blocking_and_leaves_in_either_mode() {
    run(1, async || {
        let (reader, writer) = io::pipe().unwrap();
        let receiver = Receiver::from_owned_fd(reader.into()).unwrap();
        let sender = Sender::from_owned_fd_unchecked(writer.into()).unwrap();
        assert!(is_nonblocking(&receiver));
        assert!(!is_nonblocking(receiver.into_blocking_fd().unwrap()));
        assert!(is_nonblocking(sender.into_nonblocking_fd().unwrap()));
    });
}
