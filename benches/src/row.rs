//! A row of the report: a workload, how it is run and which figures it gives.

use crate::target::Target;
use crate::workloads::Workload;

pub struct Row {
    pub name: &'static str,
    pub title: String,
    pub workload: &'static Workload,
    pub setup: Setup,
    /// If there is one, each figure is divided by the same contender's under this setup.
    pub baseline: Option<Setup>,
    pub figures: Vec<Figure>,
}

#[derive(Clone, Copy)]
pub struct Setup {
    /// Overrides `--procs`, for a row that is about a number of Ps or cores.
    pub procs: Option<usize>,
    /// Multiplies the workload's size.
    pub scale: f64,
    pub busy_processes: usize,
    /// Keeps everything on two cores, so that a crowd is one on a large machine too.
    pub two_cores: bool,
}

impl Setup {
    pub const PLAIN: Self = Self { procs: None, scale: 1.0, busy_processes: 0, two_cores: false };
}

pub struct Figure {
    /// Its name in the workload's sample.
    pub metric: &'static str,
    pub unit: &'static str,
    pub target: Target,
}

impl Row {
    /// A plain run of the workload of the same name.
    pub fn new(name: &'static str, title: &str) -> Self {
        Self::variant(name, title, name, Setup::PLAIN)
    }

    pub fn variant(name: &'static str, title: &str, workload: &str, setup: Setup) -> Self {
        Self {
            name,
            title: title.to_owned(),
            workload: Workload::named(workload)
                .unwrap_or_else(|| panic!("no workload `{workload}`")),
            setup,
            baseline: None,
            figures: Vec::new(),
        }
    }

    pub fn over(mut self, baseline: Setup) -> Self {
        self.baseline = Some(baseline);
        self
    }

    pub fn figure(mut self, metric: &'static str, unit: &'static str, target: Target) -> Self {
        self.figures.push(Figure { metric, unit, target });
        self
    }
}
