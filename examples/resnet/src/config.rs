//! timm's `config.json`.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use image::imageops::FilterType;
use serde_json::{Value, json};

use crate::Result;
use crate::images::Preprocessing;

const LARGEST_FILE: u64 = 1 << 24;
const LARGEST_SIDE: u64 = 2048;

/// What a model's folder says beside its weights.
#[derive(Clone, Debug)]
pub struct Config {
    /// The channels of the last stage.
    pub features: usize,
    /// How many classes the head has.
    pub classes: usize,
    /// The name of each class, if they are known.
    pub names: Option<Vec<String>>,
    /// How the model expects its images.
    pub preprocessing: Preprocessing,
    /// The whole file, so that saving loses none of it.
    json: Value,
}

impl Config {
    /// Reads and checks a file.
    pub fn read(path: &Path) -> Result<Self> {
        let config = read_json(path).and_then(Self::from_json);
        config.map_err(|why| format!("{}: {why}", path.display()).into())
    }

    fn from_json(json: Value) -> Result<Self> {
        let count = |value: &Value| {
            usize::try_from(value.as_u64()?)
                .ok()
                .filter(|&count| count > 0)
        };
        entry(&json, "/architecture", "\"resnet18\"", |name| {
            (name == "resnet18").then_some(())
        })?;
        let classes = entry(&json, "/num_classes", "a count", count)?;
        let names = |names: &Value| {
            let names = serde_json::from_value::<Option<Vec<String>>>(names.clone()).ok()?;
            names
                .as_ref()
                .is_none_or(|names| names.len() == classes)
                .then_some(names)
        };
        Ok(Self {
            features: entry(&json, "/num_features", "a multiple of 8", |value| {
                count(value).filter(|count| count.is_multiple_of(8))
            })?,
            classes,
            names: entry(&json, "/label_names", "a name for each class", names)?,
            preprocessing: preprocessing(&json)?,
            json,
        })
    }

    /// Writes a file that timm can read too.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut json = self.json.clone();
        json["num_classes"] = json!(self.classes);
        json["pretrained_cfg"]["num_classes"] = json!(self.classes);
        json["label_names"] = json!(self.names);
        let written = fs::write(path, format!("{json:#}\n"));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()).into())
    }
}

fn preprocessing(json: &Value) -> Result<Preprocessing> {
    let triple = |value: &Value| serde_json::from_value::<[f32; 3]>(value.clone()).ok();
    entry(json, "/pretrained_cfg/crop_mode", "\"center\"", |mode| {
        (mode.is_null() || mode == "center").then_some(())
    })?;
    let square = format!("[3, N, N], for an N up to {LARGEST_SIDE}");
    Ok(Preprocessing {
        side: entry(json, "/pretrained_cfg/input_size", &square, |sizes| {
            let side = sizes[1]
                .as_u64()
                .filter(|side| (1..=LARGEST_SIDE).contains(side))?;
            (*sizes == json!([3, side, side])).then_some(side as u32)
        })?,
        crop_share: entry(json, "/pretrained_cfg/crop_pct", "from 0.5 to 1", |share| {
            share.as_f64().filter(|share| (0.5..=1.0).contains(share))
        })?,
        filter: entry(
            json,
            "/pretrained_cfg/interpolation",
            "bicubic or bilinear",
            |name| match name.as_str()? {
                "bicubic" => Some(FilterType::CatmullRom),
                "bilinear" => Some(FilterType::Triangle),
                _ => None,
            },
        )?,
        mean: entry(json, "/pretrained_cfg/mean", "three numbers", triple)?,
        deviation: entry(
            json,
            "/pretrained_cfg/std",
            "three positive numbers",
            |value| triple(value).filter(|numbers| numbers.iter().all(|&number| number > 0.0)),
        )?,
    })
}

/// What `read` makes of the value at `pointer`, which is null if it is missing.
fn entry<T>(
    json: &Value,
    pointer: &str,
    expected: &str,
    read: impl FnOnce(&Value) -> Option<T>,
) -> Result<T> {
    let value = json.pointer(pointer).unwrap_or(&Value::Null);
    read(value).ok_or_else(|| {
        let (key, value) = (pointer[1..].replace('/', "."), value.to_string());
        format!("`{key}` must be {expected}, and is {value:.60}").into()
    })
}

pub(crate) fn read_json(path: &Path) -> Result<Value> {
    let mut text = String::new();
    File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_string(&mut text)?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(format!("it is larger than the limit of {LARGEST_FILE} bytes").into());
    }
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}
