//! What a dump holds, and how it is printed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::ptr;
use std::sync::Arc;

use super::wait::Site;
use super::{Heap, Id, Status, Wait, snapshot};

/// Tasks of a group that get a line each.
const LISTED: usize = 5;

/// Characters of a name that are printed.
const LONGEST_NAME: usize = 100;

/// The tasks of a runtime, from [`Handle::dump`](crate::runtime::Handle::dump).
///
/// Printed, it groups like tasks, with the stuck ones first and then the largest groups. Each task
/// is as it was at some moment during the dump; they were not all read at the same one.
#[derive(Clone, Debug)]
pub struct Dump {
    pub(crate) tasks: Vec<TaskInfo>,
}

/// One task in a [`Dump`].
#[derive(Clone, Debug)]
pub struct TaskInfo {
    pub(super) id: Id,
    pub(super) name: Option<Arc<str>>,
    pub(crate) status: Status,
    pub(super) site: Site,
    pub(super) parent: Option<Id>,
    pub(super) wait: Option<Wait>,
    pub(super) wait_site: Option<Site>,
    pub(super) waits_for_more: bool,
    pub(super) stuck: Option<Stuck>,
}

/// Why a task can never be woken. Only an abort or the shutdown ends such a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stuck {
    /// No waker for it exists.
    NoWaker,
    /// It is in a cycle of tasks that join one another, and the join holds its only waker.
    JoinCycle,
}

impl Dump {
    pub(crate) fn of(heaps: &[Arc<Heap>]) -> Self {
        Self { tasks: snapshot::take(heaps) }
    }

    /// Every task and blocking job that has not ended, in no order.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }
}

impl TaskInfo {
    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its name, if [`task::Builder`](crate::task::Builder) gave it one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What it was doing.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Where it was spawned.
    pub fn spawn_site(&self) -> &'static Location<'static> {
        self.site
    }

    /// The task that spawned it, which may have ended since.
    pub fn parent(&self) -> Option<Id> {
        self.parent
    }

    /// If it is waiting: the first of gpm's own futures that was pending in its last poll.
    pub fn waits_for(&self) -> Option<Wait> {
        self.wait
    }

    /// Where that future was made, if that is known.
    pub fn wait_site(&self) -> Option<&'static Location<'static>> {
        self.wait_site
    }

    /// Why it can never be woken, if that is certain.
    pub fn stuck(&self) -> Option<Stuck> {
        self.stuck
    }

    /// What the tasks of a group share. Sites count by address, which is fast to hash.
    fn likeness(&self) -> impl std::hash::Hash + Eq {
        let sites = (ptr::from_ref(self.site), self.wait_site.map(ptr::from_ref));
        let wait = self.wait.as_ref().map(std::mem::discriminant);
        (sites, self.status, wait, self.waits_for_more, self.stuck)
    }
}

/// Prints `G 7 "name"`. The name is quoted and escaped, so it cannot forge a line or move the cursor.
pub(crate) struct Named<'a>(pub(crate) Id, pub(crate) Option<&'a str>);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "G {}", self.0)?;
        let Some(name) = self.1 else { return Ok(()) };
        match name.char_indices().nth(LONGEST_NAME) {
            Some((cut, _)) => write!(f, " {:?}...", &name[..cut]),
            None => write!(f, " {name:?}"),
        }
    }
}

/// Prints `file:line`.
pub(crate) struct Line(pub(crate) Site);

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0.file(), self.0.line())
    }
}

#[derive(Default)]
struct Group<'a> {
    count: usize,
    /// Named tasks before the others, and low ids before high ones.
    listed: Vec<&'a TaskInfo>,
}

impl<'a> Group<'a> {
    fn add(&mut self, task: &'a TaskInfo) {
        let rank = |task: &TaskInfo| (task.name.is_none(), task.id);
        self.count += 1;
        let place = self.listed.partition_point(|other| rank(other) < rank(task));
        if place < LISTED {
            self.listed.insert(place, task);
            self.listed.truncate(LISTED);
        }
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.listed[0];
        write!(f, "{} {:?}", Tasks(self.count), first.status)?;
        match first.wait {
            Some(Wait::Join(_)) => f.write_str(": join")?,
            Some(wait) => write!(f, ": {wait}")?,
            None => {}
        }
        if let Some(site) = first.wait_site {
            write!(f, " at {}", Line(site))?;
        }
        if first.waits_for_more {
            f.write_str(", and more")?;
        }
        match first.stuck {
            Some(Stuck::NoWaker) => f.write_str(" [STUCK: no waker left]")?,
            Some(Stuck::JoinCycle) => f.write_str(" [STUCK: cycle of joins]")?,
            None => {}
        }
        writeln!(f, "\n  spawned at {}", Line(first.site))?;
        for task in &self.listed {
            write!(f, "  {}", Named(task.id, task.name()))?;
            if let Some(parent) = task.parent {
                write!(f, ", parent G {parent}")?;
            }
            if let Some(join @ Wait::Join(_)) = task.wait {
                write!(f, ", {join}")?;
            }
            writeln!(f)?;
        }
        match self.count - self.listed.len() {
            0 => Ok(()),
            others => writeln!(f, "  and {others} more"),
        }
    }
}

struct Tasks(usize);

impl fmt::Display for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, if self.0 == 1 { "task" } else { "tasks" })
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut groups = HashMap::<_, Group<'_>>::new();
        for run in self.tasks.chunk_by(|a, b| a.likeness() == b.likeness()) {
            let group = groups.entry(run[0].likeness()).or_default();
            run.iter().for_each(|task| group.add(task));
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|g| (g.listed[0].stuck.is_none(), Reverse(g.count), g.listed[0].id));

        writeln!(f, "gpm: {}", Tasks(self.tasks.len()))?;
        groups.iter().try_for_each(|group| write!(f, "\n{group}"))
    }
}
