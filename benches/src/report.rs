//! The Markdown tables.

use crate::contender::Contender;
use crate::row::{Figure, Row};

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Figure(f64),
    Failed,
}

/// One figure of a row, for each contender that ran it.
pub struct Line<'a> {
    pub row: &'a Row,
    pub figure: &'a Figure,
    pub cells: Vec<(Contender, Cell)>,
}

impl Line<'_> {
    pub fn failed(&self) -> bool {
        self.cells.iter().any(|&(_, cell)| cell == Cell::Failed)
    }

    fn cell(&self, contender: Contender) -> Option<Cell> {
        let found = self.cells.iter().find(|&&(c, _)| c == contender);
        found.map(|&(_, cell)| cell)
    }

    fn columns(&self, contenders: &[Contender]) -> Vec<String> {
        let verdict = self.figure.target.judge(|c| match self.cell(c)? {
            Cell::Figure(figure) => Some(figure),
            Cell::Failed => None,
        });
        let result = match &verdict {
            // The contender that failed might have been the best.
            _ if self.failed() => "**failed**",
            Some(verdict) if verdict.met => "met",
            Some(_) => "**missed**",
            None => "",
        };
        let ratio = verdict.and_then(|verdict| verdict.ratio);

        let mut columns = vec![
            format!("`{}`", self.row.name),
            self.row.title.clone(),
            self.figure.unit.to_owned(),
        ];
        columns.extend(contenders.iter().map(|&c| match self.cell(c) {
            Some(Cell::Figure(figure)) => number(figure),
            Some(Cell::Failed) => "failed".to_owned(),
            None => String::new(),
        }));
        columns.extend([
            ratio.map(number).unwrap_or_default(),
            self.figure.target.to_string(),
            result.to_owned(),
        ]);
        columns
    }
}

pub fn print_table(heading: &str, lines: &[Line<'_>]) {
    let ran = |&c: &Contender| lines.iter().any(|line| line.cell(c).is_some());
    let contenders: Vec<_> = Contender::ALL.into_iter().filter(ran).collect();
    let names: String = contenders.iter().map(|c| format!(" {c} |")).collect();
    println!("\n| Name | {heading} | Unit |{names} Ratio | Target | Result |");
    println!("|---|---|---|{}--:|---|---|", "--:|".repeat(contenders.len()));
    for line in lines {
        println!("| {} |", line.columns(&contenders).join(" | "));
    }
}

/// Rounds to three significant digits, but to no fewer than the whole number.
pub fn number(value: f64) -> String {
    if value.fract() == 0.0 {
        return value.to_string();
    }
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_keep_three_digits() {
        let shown = [0.0, 0.00512, 1.904, 16.0, 31.26, 15342.4].map(super::number);
        assert_eq!(shown, ["0", "0.0051", "1.90", "16", "31.3", "15342"]);
    }
}
