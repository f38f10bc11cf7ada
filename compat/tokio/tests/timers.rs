//! What programs rely on in Tokio's timers beyond "it is never early".

use std::future::{pending, ready};
use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;

use tokio::runtime::{Builder, Runtime};
use tokio::select;
use tokio::task::yield_now;
use tokio::time::{Duration, Instant, advance, interval, sleep, sleep_until, timeout};

const DEADLINE: Duration = Duration::from_secs(20);
const HOUR: Duration = Duration::from_secs(3600);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn is_ready<F: Future>(future: Pin<&mut F>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

fn paused() -> Runtime {
    Builder::new_current_thread().enable_all().start_paused(true).build().unwrap()
}

#[test]
fn a_timer_keeps_the_paused_clock_of_the_runtime_that_made_it() {
    let (home, other) = (paused(), Runtime::new().unwrap());
    let entered = home.enter();
    let start = Instant::now();
    let (nap, limit) = (sleep(HOUR), timeout(2 * HOUR, pending::<()>()));
    let mut ticks = interval(3 * HOUR);
    drop(entered);
    let task = other.spawn(async move {
        nap.await;
        limit.await.unwrap_err();
        ticks.tick().await;
        ticks.tick().await;
        ticks.reset_at(start + 4 * HOUR);
        ticks.tick().await;
    });
    let (done, is_done) = mpsc::channel();
    thread::spawn(move || done.send(home.block_on(async { (task.await, start.elapsed()) })));
    let (outcome, elapsed) = is_done.recv_timeout(DEADLINE).unwrap();
    outcome.unwrap();
    assert_eq!(elapsed, 4 * HOUR);
}

#[test]
fn a_timer_in_real_time_is_not_skipped_by_the_paused_runtime_that_polls_it() {
    let home = Runtime::new().unwrap();
    let mut nap = pin!({
        let _entered = home.enter();
        sleep(HOUR)
    });
    paused().block_on(async {
        assert!(timeout(2 * HOUR, nap.as_mut()).await.is_err());
        assert!(!nap.is_elapsed());
    });
}

#[test]
fn a_timer_polled_outside_any_runtime_is_fired_by_its_own() {
    struct Report(mpsc::Sender<Option<tokio::runtime::Id>>);
    impl std::task::Wake for Report {
        fn wake(self: std::sync::Arc<Self>) {
            _ = self.0.send(tokio::runtime::Handle::try_current().ok().map(|handle| handle.id()));
        }
    }

    let home = paused();
    let mut nap = pin!({
        let _entered = home.enter();
        sleep(HOUR)
    });
    let (report, fired_in) = mpsc::channel();
    let waker = Waker::from(std::sync::Arc::new(Report(report)));
    assert!(nap.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    home.block_on(async { sleep(2 * HOUR).await });
    assert_eq!(fired_in.try_recv(), Ok(Some(home.handle().id())));
    assert!(is_ready(nap));
}

#[tokio::test]
async fn is_elapsed_can_guard_a_sleep_whose_deadline_passed_unseen() {
    let mut nap = pin!(sleep(ms(2)));
    for _ in 0..3 {
        thread::sleep(ms(5));
        select! {
            () = &mut nap, if !nap.is_elapsed() => {}
            else => panic!("the sleep never fired"),
        }
        assert!(nap.is_elapsed());
        nap.as_mut().reset(Instant::now() + ms(2));
    }
    nap.as_mut().reset(Instant::now());
    assert!(!nap.is_elapsed());
}

#[tokio::test]
async fn a_sleep_that_was_polled_or_reset_elapses_with_no_further_poll() {
    let (mut polled, mut reset) = (pin!(sleep(ms(5))), pin!(sleep(HOUR)));
    is_ready(polled.as_mut());
    for _ in 0..2 {
        reset.as_mut().reset(Instant::now() + ms(5));
        sleep(ms(10)).await;
        yield_now().await;
        assert!(polled.is_elapsed() && reset.is_elapsed());
    }
}

/// A thread that is held up for a millisecond finds the sleep ready, so one win is enough.
#[tokio::test]
async fn a_sleep_of_no_length_gives_others_a_turn() {
    async fn happens(mut event: impl AsyncFnMut() -> bool) -> bool {
        for _ in 0..50 {
            if event().await {
                return true;
            }
        }
        false
    }

    for nap in [|| sleep(Duration::ZERO), || sleep_until(Instant::now())] {
        let loses = async || select! { biased; () = nap() => false, () = ready(()) => true };
        assert!(happens(loses).await);
    }
    assert!(happens(async || timeout(Duration::ZERO, tokio::spawn(async {})).await.is_ok()).await);
}

#[tokio::test]
async fn a_timer_that_is_long_due_is_ready_at_its_first_poll() {
    let (nap, mut ticks) = (pin!(sleep(Duration::ZERO)), interval(HOUR));
    sleep(ms(5)).await;
    assert!(is_ready(nap) && is_ready(pin!(ticks.tick())));
}

#[tokio::test(start_paused = true)]
async fn tiny_sleeps_move_a_paused_clock_by_a_millisecond_each() {
    let start = Instant::now();
    for _ in 0..10 {
        let nap = sleep(Duration::from_nanos(1));
        assert_eq!(nap.deadline() - Instant::now(), Duration::from_nanos(1));
        nap.await;
    }
    assert_eq!(start.elapsed(), ms(10));
    advance(Duration::from_micros(1)).await;
    sleep(Duration::ZERO).await;
    assert_eq!(start.elapsed(), ms(11));
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_does_not_jump_to_an_endless_timeout() {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    thread::spawn(move || (thread::sleep(ms(50)), sender.send(7)));
    assert_eq!(timeout(Duration::MAX, receiver).await, Ok(Ok(7)));
}

#[test]
fn a_sleep_does_not_beat_a_reply_that_came_while_the_only_thread_was_busy() {
    Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let mut deadline = pin!(sleep(ms(200)));
        assert!(!is_ready(deadline.as_mut()));
        let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        peer.send_to(b"!", socket.local_addr().unwrap()).unwrap();
        thread::sleep(ms(250));
        select! {
            biased;
            ready = socket.readable() => ready.unwrap(),
            () = deadline => panic!("it timed out"),
        }
    });
}
