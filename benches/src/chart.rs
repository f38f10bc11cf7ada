//! A bar chart of the rows that ran, as SVG. Each row has a scale of its own.

use crate::contender::Contender;
use crate::report::{Cell, Line, number};

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 440;
const PANEL_HEIGHT: usize = 104;
const BAR_PITCH: usize = 17;
const LONGEST_BAR: f64 = 300.0;
const MARGIN: usize = 16;

pub fn draw(lines: &[&Line<'_>]) -> String {
    let width = COLUMNS * PANEL_WIDTH + MARGIN;
    let height = lines.len().div_ceil(COLUMNS) * PANEL_HEIGHT + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n"
    );
    for (index, line) in lines.iter().enumerate() {
        let x = MARGIN + index % COLUMNS * PANEL_WIDTH;
        let y = MARGIN + index / COLUMNS * PANEL_HEIGHT;
        svg += &format!("<g transform='translate({x} {y})'>\n{}</g>\n", panel(line));
    }
    svg + "</svg>\n"
}

fn panel(line: &Line<'_>) -> String {
    let figures = line.cells.iter().filter_map(|&(contender, cell)| match cell {
        Cell::Figure(figure) => Some((contender, figure)),
        Cell::Failed => None,
    });
    let largest = figures.clone().map(|(_, figure)| figure).fold(f64::MIN_POSITIVE, f64::max);
    let text = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('`', "");
    let mut svg = format!(
        "<text y='12'><tspan font-weight='bold'>{}</tspan> ({})</text>\n",
        text(&line.row.title),
        text(line.figure.unit)
    );
    for (index, (contender, figure)) in figures.enumerate() {
        let (top, length) = (20 + index * BAR_PITCH, (figure / largest * LONGEST_BAR).max(1.0));
        let colour = if contender == Contender::Gpm { "#0b7285" } else { "#adb5bd" };
        let (baseline, label_x, label) = (top + 11, length + 50.0, number(figure));
        svg += &format!(
            "<text y='{baseline}'>{contender}</text>\
             <rect x='44' y='{top}' width='{length:.1}' height='13' fill='{colour}'/>\
             <text x='{label_x:.1}' y='{baseline}'>{label}</text>\n"
        );
    }
    svg
}
