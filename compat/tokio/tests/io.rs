//! What the facade's I/O promises beyond Tokio's own tests.

#![cfg(unix)]

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::pin::{Pin, pin};
use std::process::Stdio;
use std::task::{Context, Poll};

use gpm::block_on;
use tokio::fs::File;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncSeek, AsyncWrite, AsyncWriteExt};
use tokio::io::{ReadBuf, SeekFrom};
use tokio::net::{TcpListener, TcpStream, UnixStream, unix::pipe};
use tokio::process::Command;

async fn file_with(contents: &str) -> File {
    let path = format!("{}/{:?}", env!("CARGO_TARGET_TMPDIR"), std::thread::current().id());
    std::fs::write(&path, contents).unwrap();
    let file = File::options().read(true).write(true).open(&path).await.unwrap();
    std::fs::remove_file(path).unwrap();
    file
}

async fn assert_reads_x_without_zeroing(mut reader: impl AsyncRead + Unpin) {
    let mut room = [MaybeUninit::uninit(); 64];
    let mut buf = ReadBuf::uninit(&mut room);
    buf.put_slice(b"kept ");
    poll_fn(|cx| Pin::new(&mut reader).poll_read(cx, &mut buf)).await.unwrap();
    assert_eq!(buf.filled(), b"kept x");
    assert_eq!(buf.initialized(), buf.filled());
}

#[test]
fn reads_initialise_only_what_they_fill() {
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        client.write_all(b"x").await.unwrap();
        assert_reads_x_without_zeroing(listener.accept().await.unwrap().0).await;

        let (mut near, mut far) = UnixStream::pair().unwrap();
        near.write_all(b"x").await.unwrap();
        assert_reads_x_without_zeroing(far.split().0).await;

        let (mut sender, receiver) = pipe::pipe().unwrap();
        sender.write_all(b"x").await.unwrap();
        assert_reads_x_without_zeroing(receiver).await;

        let mut child = Command::new("printf").arg("x").stdout(Stdio::piped()).spawn().unwrap();
        assert_reads_x_without_zeroing(child.stdout.take().unwrap()).await;
        child.wait().await.unwrap();

        assert_reads_x_without_zeroing(file_with("x").await).await;
    });
}

#[test]
fn try_read_buf_appends() {
    block_on(async {
        let (mut near, far) = UnixStream::pair().unwrap();
        let mut buf = b"kept ".to_vec();
        assert_eq!(far.try_read_buf(&mut buf).unwrap_err().kind(), io::ErrorKind::WouldBlock);
        near.write_all(b"x").await.unwrap();
        far.readable().await.unwrap();
        assert_eq!(far.try_read_buf(&mut buf).unwrap(), 1);
        assert_eq!(buf, b"kept x");
    });
}

#[test]
fn halves_lend_their_stream() {
    block_on(async {
        let (stream, _peer) = UnixStream::pair().unwrap();
        let fd = stream.as_raw_fd();
        let (read, write) = stream.into_split();
        assert_eq!([read.as_ref().as_raw_fd(), write.as_ref().as_raw_fd()], [fd; 2]);
    });
}

/// It is always ready, knows of no budget, and ends only after far more reads than one allows.
fn flood() -> impl AsyncRead + AsyncWrite + Unpin {
    io::join(std::io::Cursor::new(vec![0; 8 << 20]), Vec::new())
}

async fn assert_yields(copying: impl Future) {
    let mut copying = pin!(copying);
    let once = |cx: &mut Context<'_>| Poll::Ready(copying.as_mut().poll(cx).is_pending());
    assert!(poll_fn(once).await);
    copying.await;
}

#[test]
fn copies_yield_between_streams_that_are_always_ready() {
    block_on(async {
        assert_yields(io::copy(&mut flood(), &mut flood())).await;
        assert_yields(io::copy_buf(&mut io::BufReader::new(flood()), &mut flood())).await;
        assert_yields(io::copy_bidirectional(&mut flood(), &mut flood())).await;
        assert_yields(io::copy_bidirectional_with_sizes(&mut flood(), &mut flood(), 999, 999))
            .await;
    });
}

#[test]
fn a_seek_that_was_only_started_comes_before_later_calls() {
    block_on(async {
        let mut file = file_with("abcdef").await;
        Pin::new(&mut file).start_seek(SeekFrom::Start(2)).unwrap();
        Pin::new(&mut file).start_seek(SeekFrom::Start(5)).unwrap_err();
        assert_eq!(file.read_u8().await.unwrap(), b'c');

        Pin::new(&mut file).start_seek(SeekFrom::Current(1)).unwrap();
        file.write_all(b"E").await.unwrap();

        Pin::new(&mut file).start_seek(SeekFrom::Start(1)).unwrap();
        let file = file.try_into_std().unwrap_err();
        assert_eq!(std::io::read_to_string(file.into_std().await).unwrap(), "bcdEf");
    });
}

#[test]
fn a_file_can_move_into_catch_unwind() {
    let file = block_on(file_with("x"));
    assert!(std::panic::catch_unwind(|| file.try_into_std().is_ok()).unwrap());
}
