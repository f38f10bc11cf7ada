//! Each runtime's own bounded channel.

use std::fmt::Debug;

use gpm::sync::chan;
use tokio::sync::mpsc;

use super::{Gpm, Smol, Tokio};

/// Its output is an `Option` or a `Result`, which has no item if the channel has closed.
pub trait Receiving: Future<Output: IntoIterator<Item = usize> + Send> + Send {}

impl<F: Future<Output: IntoIterator<Item = usize> + Send> + Send> Receiving for F {}

/// The futures are the channels' own, with no adapter to pay for.
pub trait Channel: 'static {
    type Sender: Clone + Send + Sync + 'static;
    type Receiver: Send + 'static;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver);
    fn put(
        sender: &Self::Sender,
        value: usize,
    ) -> impl Future<Output = Result<(), impl Debug>> + Send;
    fn take(receiver: &mut Self::Receiver) -> impl Receiving;
}

impl Channel for Gpm {
    type Sender = chan::Sender<usize>;
    type Receiver = chan::Receiver<usize>;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver) {
        chan::bounded(capacity)
    }

    fn put(
        sender: &Self::Sender,
        value: usize,
    ) -> impl Future<Output = Result<(), impl Debug>> + Send {
        sender.send(value)
    }

    fn take(receiver: &mut Self::Receiver) -> impl Receiving {
        receiver.recv()
    }
}

impl Channel for Tokio {
    type Sender = mpsc::Sender<usize>;
    type Receiver = mpsc::Receiver<usize>;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver) {
        mpsc::channel(capacity)
    }

    fn put(
        sender: &Self::Sender,
        value: usize,
    ) -> impl Future<Output = Result<(), impl Debug>> + Send {
        sender.send(value)
    }

    fn take(receiver: &mut Self::Receiver) -> impl Receiving {
        receiver.recv()
    }
}

impl Channel for Smol {
    type Sender = smol::channel::Sender<usize>;
    type Receiver = smol::channel::Receiver<usize>;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver) {
        smol::channel::bounded(capacity)
    }

    fn put(
        sender: &Self::Sender,
        value: usize,
    ) -> impl Future<Output = Result<(), impl Debug>> + Send {
        sender.send(value)
    }

    fn take(receiver: &mut Self::Receiver) -> impl Receiving {
        receiver.recv()
    }
}
