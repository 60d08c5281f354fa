//! Line charts from 0 to 1 on both axes, as SVG. All their text is our own.

use std::fs;
use std::path::Path;

use anyhow::Context;

const SIDE: f64 = 260.0;
const MARGIN: f64 = 50.0;
const COLOURS: [&str; 3] = ["#0b62c4", "#c4520b", "#777"];

pub struct Chart {
    pub title: String,
    pub x_label: &'static str,
    pub lines: Vec<(&'static str, Vec<(f64, f64)>)>,
}

/// Writes charts side by side.
pub fn write(path: &Path, charts: &[Chart]) -> anyhow::Result<()> {
    let whole = SIDE + 2.0 * MARGIN;
    let place = |(number, chart): (usize, &Chart)| {
        format!(r#"<g transform="translate({} {MARGIN})">{}</g>"#, number as f64 * whole + MARGIN, chart.svg())
    };
    let (width, body) = (whole * charts.len() as f64, charts.iter().enumerate().map(place).collect::<String>());
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{whole}" font-family="sans-serif" font-size="12" text-anchor="middle"><rect width="100%" height="100%" fill="white"/>{body}</svg>"#
    );
    fs::write(path, svg + "\n").with_context(|| path.display().to_string())
}

impl Chart {
    fn svg(&self) -> String {
        let text = |x: f64, y: f64, colour: &str, words: &str| {
            format!(r#"<text x="{x}" y="{y}" fill="{colour}">{words}</text>"#)
        };
        let mut parts =
            vec![text(SIDE / 2.0, -30.0, "black", &self.title), text(SIDE / 2.0, SIDE + 36.0, "black", self.x_label)];
        for tick in [0.0, 0.25, 0.5, 0.75, 1.0] {
            let at = tick * SIDE;
            parts.push(format!(r##"<path d="M{at} 0V{SIDE}M0 {at}H{SIDE}" stroke="#ddd"/>"##));
            parts.extend([
                text(at, SIDE + 17.0, "black", &tick.to_string()),
                text(-19.0, SIDE - at + 4.0, "black", &tick.to_string()),
            ]);
        }
        for (number, ((name, points), colour)) in self.lines.iter().zip(COLOURS).enumerate() {
            let placed = || points.iter().map(|(x, y)| (x * SIDE, (1.0 - y) * SIDE));
            let path: String = placed().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
            parts.push(format!(r#"<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/>"#));
            parts
                .extend(placed().map(|(x, y)| format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.5" fill="{colour}"/>"#)));
            parts.push(text((number as f64 + 0.5) * SIDE / self.lines.len() as f64, -10.0, colour, name));
        }
        parts.concat()
    }
}
