//! Sockets: streams, datagrams and listeners, all on loopback.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, UnixDatagram, UnixStream};

use crate::cancel::retry;
use crate::ends::{Sink, Source, when_ready};
use crate::outcome::{kind, note};
use crate::program::Line;
use crate::stage::Stage;
use crate::stream::{Pattern, connect, digest};

pub const LOOPBACK: &str = "127.0.0.1:0";

pub async fn tcp(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let listener = TcpListener::bind(LOOPBACK).await?;
    let socket = TcpSocket::new_v4()?;
    if scene.flag("send_buffer") {
        socket.set_send_buffer_size(scene.count("send_buffer") as u32)?;
    }
    let near = socket.connect(listener.local_addr()?).await?;
    let far = listener.accept().await?.0;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    two_way(scene, stage, near.into_split(), far.into_split());
    Ok(())
}

pub fn unix(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let (near, far) = UnixStream::pair()?;
    two_way(scene, stage, near.into_split(), far.into_split());
    Ok(())
}

fn two_way<R, W>(scene: Line, stage: &mut Stage, near: (R, W), far: (R, W))
where
    R: Source + 'static,
    W: Sink + 'static,
{
    connect(scene, stage, (scene.one("writer"), near.1), (scene.one("reader"), far.0));
    // A reset may discard what is on its way back.
    if !scene.flag("hang_up") {
        connect(
            scene,
            stage,
            (scene.one("back_writer"), far.1),
            (scene.one("back_reader"), near.0),
        );
    }
}

/// The messages of a scene's senders. Any receiver may get any of them.
struct Messages {
    unclaimed: AtomicUsize,
    received: Mutex<Vec<String>>,
}

impl Messages {
    fn new(scene: Line, stage: &mut Stage) -> Arc<Self> {
        let unclaimed = scene.all("sender").flat_map(|sender| sender.steps()).count().into();
        let messages = Arc::new(Self { unclaimed, received: Mutex::default() });
        let all = messages.clone();
        stage.afterwards(move || {
            let mut received = all.received.lock().unwrap();
            received.sort();
            note(scene, "received", received);
        });
        messages
    }

    /// A receiver claims a message before it waits, so none waits for ever.
    fn claim(&self) -> bool {
        // Relaxed: the count guards no data.
        self.unclaimed.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    fn add(&self, bytes: &[u8]) {
        self.received.lock().unwrap().push(digest(bytes));
    }
}

/// The two socket types have these methods, but no trait in common.
macro_rules! exchange_datagrams {
    ($scene:expr, $stage:expr, $near:expr, $far:expr) => {
        let (near, far, messages) =
            (Arc::new($near), Arc::new($far), Messages::new($scene, $stage));
        for (id, actor) in (0..).zip($scene.all("sender")) {
            let (socket, mut pattern) = (near.clone(), Pattern::of_writer(id));
            $stage.actor(actor, async move {
                for step in actor.steps() {
                    let bytes = pattern.next(step.count("len"));
                    let sent = match step.name {
                        "send" => retry!(step, socket.send(&bytes)),
                        _ => retry!(step, when_ready!(socket.writable(), socket.try_send(&bytes))),
                    };
                    note(step, "sent", kind(sent));
                }
            });
        }
        for actor in $scene.at_least_one("receiver") {
            let (socket, messages) = (far.clone(), messages.clone());
            $stage.actor(actor, async move {
                let mut buf = vec![0; 1 << 16];
                for step in actor.steps_forever().take_while(|_| messages.claim()) {
                    let len = match step.name {
                        "try_recv" => {
                            retry!(step, when_ready!(socket.readable(), socket.try_recv(&mut buf)))
                        }
                        _ => retry!(step, socket.recv(&mut buf)),
                    };
                    messages.add(&buf[..len.unwrap()]);
                }
            });
        }
        // Closing a socket may discard what it has sent or not yet received.
        $stage.afterwards(move || drop((near, far)));
    };
}

/// The generator sends less than the receiver's buffer holds, so none is lost.
pub async fn udp(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let (near, far) = (UdpSocket::bind(LOOPBACK).await?, UdpSocket::bind(LOOPBACK).await?);
    near.connect(far.local_addr()?).await?;
    far.connect(near.local_addr()?).await?;
    exchange_datagrams!(scene, stage, near, far);
    Ok(())
}

pub fn datagram(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let (near, far) = UnixDatagram::pair()?;
    exchange_datagrams!(scene, stage, near, far);
    Ok(())
}

/// Each message is a connection, which any of several actors may accept.
pub async fn listener(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let listener = Arc::new(TcpListener::bind(LOOPBACK).await?);
    let (address, messages) = (listener.local_addr()?, Messages::new(scene, stage));
    for (id, actor) in (0..).zip(scene.all("sender")) {
        stage.actor(actor, async move {
            let mut pattern = Pattern::of_writer(id);
            for step in actor.steps() {
                let mut stream = TcpStream::connect(address).await.unwrap();
                note(step, "sent", kind(stream.write_all(&pattern.next(step.count("len"))).await));
            }
        });
    }
    for actor in scene.at_least_one("receiver") {
        let (listener, messages) = (listener.clone(), messages.clone());
        stage.actor(actor, async move {
            for step in actor.steps_forever().take_while(|_| messages.claim()) {
                let (mut stream, _) = retry!(step, listener.accept()).unwrap();
                let mut bytes = Vec::new();
                stream.read_to_end(&mut bytes).await.unwrap();
                messages.add(&bytes);
            }
        });
    }
    Ok(())
}
