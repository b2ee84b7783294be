//! The ratios beside their targets, as bars.

use crate::report::{Report, show_ratio};

const LEFT: f64 = 190.0;
const ROW: usize = 22;
/// The length of a ratio of one, and the ratio past which a bar is cut off.
const SCALE: f64 = 220.0;
const LONGEST: f64 = 2.0;

pub fn draw(report: &Report) -> String {
    let figures: Vec<_> = report.figures().filter_map(|it| Some((it, it.target()?))).collect();
    let bottom = ROW * (figures.len() + 1) + 8;
    let peer = LEFT + SCALE;
    let mut shapes = vec![
        format!(r#"<rect width="100%" height="100%" fill="white"/>"#),
        format!(r##"<path d="M{peer} {ROW}V{bottom}" stroke="#999" stroke-dasharray="3"/>"##),
        format!(r#"<text x="{peer}" y="16" text-anchor="middle">the peer's cost</text>"#),
    ];
    for (index, (figure, target)) in figures.into_iter().enumerate() {
        let top = ROW * (index + 1) + 4;
        let ratio = figure.ratio();
        let name = &figure.name;
        let [width, mark] = [ratio, target].map(|it| (it.min(LONGEST) * SCALE).round().max(1.0));
        let colour = if ratio > target { "#d9822b" } else { "#3572a5" };
        let line = top + 12;
        let label = format!("{} (target {})", show_ratio(ratio), show_ratio(target));
        let before = LEFT - 8.0;
        let after = LEFT + LONGEST * SCALE + 10.0;
        shapes.extend([
            format!(r#"<text x="{before}" y="{line}" text-anchor="end">{name}</text>"#),
            format!(r#"<rect x="{LEFT}" y="{top}" width="{width}" height="15" fill="{colour}"/>"#),
            format!(r#"<text x="{after}" y="{line}">{label}</text>"#),
        ]);
        if target <= LONGEST {
            shapes.push(format!(r#"<path d="M{} {}v19" stroke="black"/>"#, LEFT + mark, top - 2));
        }
    }
    let style = r#"xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="12""#;
    format!("<svg {style} width=\"800\" height=\"{bottom}\">\n{}\n</svg>\n", shapes.join("\n"))
}
