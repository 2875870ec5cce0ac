//! Finds and checks the IDX files of MNIST and its relatives.

use std::path::{Path, PathBuf};

use tapeless::data::Array;

pub const SIDE: usize = 28;
pub const CLASSES: usize = 10;

/// Images and their labels. There is at least one, and every label is a class.
pub struct Split {
    pub images: Vec<[u8; SIDE * SIDE]>,
    pub labels: Vec<u8>,
}

impl Split {
    /// Reads the two files in `folder` whose names start with `prefix`.
    pub fn load(folder: &Path, prefix: &str) -> Result<Self, String> {
        let image_path = find(folder, &format!("{prefix}-images"), "idx3-ubyte")?;
        let label_path = find(folder, &format!("{prefix}-labels"), "idx1-ubyte")?;
        let (image_file, label_file) = (image_path.display(), label_path.display());
        let pixels = read(&image_path, &[SIDE, SIDE])?;
        let labels = read(&label_path, &[])?;
        let images = pixels.as_chunks().0.to_vec();
        if images.len() != labels.len() {
            let (images, labels) = (images.len(), labels.len());
            return Err(format!(
                "{image_file} has {images} images, but {label_file} has {labels} labels"
            ));
        }
        match labels
            .iter()
            .position(|&label| usize::from(label) >= CLASSES)
        {
            Some(at) => Err(format!(
                "{label_file}: the label at position {at} is {}, but the model has {CLASSES} classes",
                labels[at]
            )),
            None => Ok(Self { images, labels }),
        }
    }
}

/// Some archives and browsers put a dot before `idx`, and some unpack a file into a folder of its name.
fn find(folder: &Path, stem: &str, kind: &str) -> Result<PathBuf, String> {
    if !folder.is_dir() {
        return Err(format!("{} is not a folder", folder.display()));
    }
    let names = ["-", "."]
        .into_iter()
        .flat_map(|joint| ["", ".gz"].map(|end| format!("{stem}{joint}{kind}{end}")));
    let mut paths = names.flat_map(|name| [folder.join(&name), folder.join(&name).join(&name)]);
    let missing = || {
        format!(
            "{} has no file {stem}-{kind}, with or without .gz",
            folder.display()
        )
    };
    paths.find(|path| path.is_file()).ok_or_else(missing)
}

/// The elements of a file that holds one or more items of these sizes.
fn read(path: &Path, item: &[usize]) -> Result<Vec<u8>, String> {
    let array = Array::read(path).map_err(|error| error.to_string())?;
    let why = match (array.dtype(), array.sizes()) {
        (_, [0, ..]) => "the file holds no examples".into(),
        ("u8", [_, rest @ ..]) if rest == item => {
            return array.to_vec().map_err(|error| error.to_string());
        }
        ("u8", sizes) => {
            let rest: String = item.iter().map(|size| format!(", {size}")).collect();
            format!("its sizes are {sizes:?}, but the model needs [count{rest}]")
        }
        (dtype, _) => format!("the elements have type {dtype}, not unsigned bytes"),
    };
    Err(format!("{}: {why}", path.display()))
}
