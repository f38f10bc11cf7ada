//! What `select!` accepts. Most of these would fail at compile time.

#![deny(warnings)]

use crate::support::*;
use futures::executor::block_on;
use gpm::select;
use std::future::{Ready, pending, ready};
use std::sync::Mutex;

#[test]
fn commas_are_optional_after_a_block_and_at_the_end() {
    block_on(async {
        let n = select! {
            () = pending() => { 0 }
            (a, b) = pending::<(u8, u8)>() => { a + b },
            &n = pending::<&u8>() => { n }
            [n] = pending::<[u8; 1]>() => { n }.pow(2),
            n = ready(7) => match n {
                7 => n,
                _ => 0,
            }
        };
        assert_eq!(n, 7);
    });
}

#[test]
fn else_alone_needs_no_async() {
    assert_eq!(select!(else => 1) + select!(biased; else => 2,), 3);
}

#[test]
fn any_pattern_will_do() {
    struct Point {
        x: String,
        y: u8,
    }
    macro_rules! some {
        ($name:ident) => {
            Some(mut $name)
        };
    }
    let text = || String::from("a");
    block_on(async {
        select!(Some(ref mut text) = ready(Some(text())) => text.push('b'));
        select!(Some(ref text) = ready(Some(text())) => assert_eq!(text, "a"));
        select!(Ok(mut text) | Err(mut text) = ready(Ok(text())) => text.clear());
        select!(| Ok(text) | Err(text) = ready(Err(text())) => drop(text));
        select!(Point { x, y: 1..=9 } = ready(Point { x: text(), y: 1 }) => drop(x));
        select!(whole @ Some(1 | 2) = ready(Some(2)) => assert_eq!(whole, Some(2)));
        select!(some!(text) = ready(Some(text())) => text.clear());
        select!("a" = ready("a") => {}, "b" = ready("c") => unreachable!());
        let mut n = 7;
        select!(&mut copy = ready(&mut n) => assert_eq!(copy, 7));
        select!(default = ready(1) => assert_eq!(default, 1));
        select!(biased = ready(1) => assert_eq!(biased, 1));
    });
}

#[test]
fn a_future_may_be_anything_that_can_be_awaited() {
    struct Request;
    impl IntoFuture for Request {
        type Output = u8;
        type IntoFuture = Ready<u8>;
        fn into_future(self) -> Ready<u8> {
            ready(7)
        }
    }
    async fn never() -> ! {
        pending().await
    }
    block_on(async {
        select!(7 = Request => {});
        select!(7 = &mut ready(7) => {});
        select!(7 = ready(ready(7)).await, if ready(true).await => {});
        select! {
            _ = never() => {}
            // Nothing says what this one's output is.
            _ = pending() => {}
            () = ready(()) => {}
        }
    });
}

#[test]
fn a_handler_may_use_what_a_future_borrowed_and_may_leave() {
    async fn first_even(numbers: &mut Vec<&str>) -> Result<u8, std::num::ParseIntError> {
        loop {
            select! {
                Some(text) = async { numbers.pop() }, if !numbers.is_empty() => {
                    numbers.shrink_to_fit();
                    let n: u8 = ready(text).await.parse()?;
                    if n % 2 == 1 {
                        continue;
                    }
                    return Ok(n);
                }
                else => break,
            }
        }
        Ok(0)
    }
    assert_eq!(block_on(first_even(&mut vec!["2", "4", "5"])), Ok(4));
    assert_eq!(block_on(first_even(&mut vec!["1"])), Ok(0));
    assert!(block_on(first_even(&mut vec!["x"])).is_err());
}

#[test]
fn temporaries_of_guards_and_futures_do_not_outlive_them() {
    run(1, async || {
        // Were a `MutexGuard` kept, this would deadlock, and would not be `Send`.
        let task = gpm::spawn(async {
            let lock = Mutex::new(true);
            select! {
                _ = ready(*lock.lock().unwrap()), if *lock.lock().unwrap() => {}
                _ = ready(*lock.lock().unwrap()), if *lock.lock().unwrap() => {}
            }
        });
        task.await.unwrap();
    });
}

#[test]
fn a_task_may_select_on_outputs_that_borrow() {
    async fn first<'a>(words: &'a [&'a str]) -> Option<&'a &'a str> {
        words.first()
    }
    run(1, async || {
        let task = gpm::spawn(async {
            let text = String::from("one two");
            let words: Vec<_> = text.split(' ').collect();
            select! {
                Some(word) = first(&words) => ready(word).await.len(),
                Some(word) = async { words.last() } => word.len(),
            }
        });
        assert_eq!(task.await.unwrap(), 3);
    });
}

#[test]
fn cfg_removes_a_branch_entirely() {
    block_on(async {
        let n = select! {
            #[cfg(false)]
            No::Such(n) = no_such(), if nothing => n,
            #[cfg(test)]
            #[cfg(false)]
            () = ready(()) => 0,
            #[cfg(test)]
            n = ready(7) => n,
        };
        assert_eq!(n, 7);
        assert_eq!(select!(#[cfg(false)] n = ready(0) => n, else => 7), 7);
    });
}

#[test]
fn its_variables_are_its_own() {
    block_on(async {
        let (outcome, output, fits, branches, future_0, enabled_0) = (1, 2, 3, 4, 5, true);
        let sum = select! {
            () = pending(), if false => 0,
            fits = ready(fits + future_0), if enabled_0 => select! {
                output = ready(output) => outcome + output + fits + branches,
            },
        };
        assert_eq!(sum, 15);
    });
}

mod without_a_prelude {
    #![no_implicit_prelude]

    use ::gpm::select as renamed;

    #[test]
    fn it_needs_no_name_in_scope() {
        ::futures::executor::block_on(async { renamed!(1 = async { 1 } => {}, default => {}) });
    }
}

#[test]
fn fragments_from_an_outer_macro_keep_their_meaning() {
    macro_rules! outer {
        ($pattern:pat, $sum:expr, $block:block, $type:ty) => {
            select! {
                () = pending(), if $sum * 0 != 0 => $block
                $pattern = ready($sum * 2) => $sum * 2 + { $sum * 2 } + <$type>::from($sum * 2),
            }
        };
    }
    assert_eq!(block_on(async { outer!(4 | 5, 1 + 1, { 0 }, i32) }), 12);
}

#[test]
fn it_takes_a_hundred_branches() {
    macro_rules! tens_and_units {
        ($wanted:ident, [$($tens:literal)*]) => {
            tens_and_units!($wanted: $($tens 0 $tens 1 $tens 2 $tens 3 $tens 4
                $tens 5 $tens 6 $tens 7 $tens 8 $tens 9)*)
        };
        ($wanted:ident: $($tens:literal $units:literal)*) => {
            select!($(true = ready($wanted == ($tens, $units)) => ($tens, $units),)*)
        };
    }
    run(1, async || {
        for wanted in (0..100).map(|n| (n / 10, n % 10)) {
            let task = gpm::spawn(async move { tens_and_units!(wanted, [0 1 2 3 4 5 6 7 8 9]) });
            assert_eq!(task.await.unwrap(), wanted);
        }
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn it_adds_three_words_to_the_size_of_its_futures() {
    let selecting = async {
        select! {
            _ = ready(0) => {}
            _ = ready(0) => {}
            _ = ready(0) => {}
        }
    };
    assert_eq!(size_of_val(&selecting), 3 * size_of::<Ready<i32>>() + 24);
}
