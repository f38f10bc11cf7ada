//! Each runtime with its own channel.

use super::harness::{spawn_and_sum, sum_below, time_rounds};
use crate::runtimes::{Channel, Runtime};
use crate::sample::{Params, Sample};

/// Round trips by each pair, or values from each sender, in a round: enough to hide the spawns.
const MESSAGES: usize = 10_000;

const FAN_IN_CAPACITY: usize = 128;

pub fn ping_pong<R: Runtime + Channel>(rt: &R, params: Params) -> Sample {
    let trips = params.size * MESSAGES;
    rt.run(time_rounds(params, trips, move || async move {
        assert_eq!(spawn_and_sum::<R, _>(params.size, |_| rally::<R>()).await, trips);
    }))
}

/// Sends a number back and forth with a partner that adds one.
async fn rally<R: Runtime + Channel>() -> usize {
    let (ping, mut pings) = R::bounded(1);
    let (pong, mut pongs) = R::bounded(1);
    let partner = R::spawn(async move {
        while let Some(ball) = value(R::take(&mut pings).await) {
            R::put(&pong, ball + 1).await.expect("the server waits");
        }
    });
    let mut ball = 0;
    for _ in 0..MESSAGES {
        R::put(&ping, ball).await.expect("the partner waits");
        ball = value(R::take(&mut pongs).await).expect("the partner answers");
    }
    drop(ping);
    partner.await;
    ball
}

pub fn fan_in<R: Runtime + Channel>(rt: &R, params: Params) -> Sample {
    rt.run(time_rounds(params, params.size * MESSAGES, move || async move {
        let (sender, mut receiver) = R::bounded(FAN_IN_CAPACITY);
        for sender in std::iter::repeat_n(sender, params.size) {
            R::detach(async move {
                for number in 0..MESSAGES {
                    R::put(&sender, number).await.expect("the receiver waits");
                }
            });
        }
        let mut sum = 0;
        while let Some(number) = value(R::take(&mut receiver).await) {
            sum += number;
        }
        assert_eq!(sum, params.size * sum_below(MESSAGES));
    }))
}

fn value(received: impl IntoIterator<Item = usize>) -> Option<usize> {
    received.into_iter().next()
}
