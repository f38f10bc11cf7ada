//! `task::Builder` and `task::name`.

use crate::support::tasks::*;
use crate::support::*;
use gpm::task::{Builder, LocalSet, name, yield_now};

#[test]
fn every_kind_of_task_knows_its_name() {
    run(2, async || {
        let (set, named) = (LocalSet::new(), |name| Builder::new().name(name));
        let read = async || (yield_now().await, name()).1;
        let _entered = set.enter();
        let tasks = [
            ("task", named("task").spawn(read())),
            ("job", named("job").spawn_blocking(name)),
            ("", named("").spawn_local(read())),
            ("läuft\n", named("läuft\n").spawn_local_on(read(), &set)),
        ];
        for (expected, task) in tasks {
            assert_eq!(set.run_until(task.unwrap()).await.unwrap().as_deref(), Some(expected));
        }
    });
}

#[test]
fn a_name_passes_neither_to_a_child_nor_to_the_next_task() {
    in_a_lone_task(async {
        let child = || gpm::spawn(async { name() });
        let parent = Builder::new().name("parent").spawn(async move { child().await });
        assert_eq!(parent.unwrap().await.unwrap().unwrap(), None);
        assert_eq!(Builder::new().spawn(async { name() }).unwrap().await.unwrap(), None);
    });
    assert_eq!(name(), None);
}

#[test]
fn destructors_see_the_name_at_shutdown() {
    watched(|| {
        let (runtime, log) = (runtime(1), Log::new());
        let witness = with(&log, |log| on_drop(move || log.push(name())));
        Builder::new().name("held").spawn_on(hold(witness), runtime.handle()).unwrap();
        drop(runtime);
        assert_eq!(log.take(), [Some("held".into())]);
    });
}
