//! Draws the loss and the accuracy of each epoch.

use std::error::Error;
use std::path::PathBuf;

use plotters::prelude::*;

/// How a model does on some examples.
#[derive(Clone, Copy)]
pub struct Score {
    pub loss: f64,
    pub accuracy: f64,
}

/// The scores after so many epochs.
pub struct Point {
    pub epochs: f64,
    pub train: Score,
    pub test: Score,
}

/// Checks a path before training starts. The extension also keeps a table from being overwritten.
pub fn destination(text: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    if !path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("svg"))
    {
        return Err("the name must end in .svg".into());
    }
    match folder.filter(|folder| !folder.is_dir()) {
        Some(folder) => Err(format!("there is no folder {}", folder.display())),
        None => Ok(path),
    }
}

/// Two charts side by side, as SVG.
pub fn draw(points: &[Point]) -> Result<String, Box<dyn Error>> {
    const CURVES: [(&str, RGBColor); 2] = [
        ("train", RGBColor(0, 114, 178)),
        ("test", RGBColor(213, 94, 0)),
    ];

    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (960, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let end = points.last().map_or(0.0, |point| point.epochs);
    for (area, title) in page.split_evenly((1, 2)).iter().zip(["loss", "accuracy"]) {
        let is_loss = title == "loss";
        let value = |score: Score| if is_loss { score.loss } else { score.accuracy };
        let curves = [0, 1].map(|curve| {
            let place = |point: &Point| (point.epochs, value([point.train, point.test][curve]));
            let finite = points.iter().map(place).filter(|(_, y)| y.is_finite());
            finite.collect::<Vec<_>>()
        });
        let highest = curves
            .iter()
            .flatten()
            .fold(1.0, |most, (_, y)| y.max(most));
        let mut chart = ChartBuilder::on(area)
            .caption(title, ("sans-serif", 22))
            .margin(16)
            .x_label_area_size(40)
            .y_label_area_size(44)
            .build_cartesian_2d(0.0..if end > 0.0 { end } else { 1.0 }, 0.0..1.02 * highest)?;
        (chart.configure_mesh())
            .x_desc("epoch")
            .x_label_formatter(&|epoch| format!("{}", *epoch as f32))
            .label_style(("sans-serif", 15))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .draw()?;
        for (curve, (name, colour)) in curves.into_iter().zip(CURVES) {
            let line = colour.stroke_width(2);
            (chart.draw_series(LineSeries::new(curve, line))?)
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
        }
        (chart.configure_series_labels())
            .position(match is_loss {
                true => SeriesLabelPosition::UpperRight,
                false => SeriesLabelPosition::LowerRight,
            })
            .label_font(("sans-serif", 15))
            .background_style(WHITE.mix(0.8))
            .draw()?;
    }
    page.present()?;
    drop(page);
    Ok(svg)
}
