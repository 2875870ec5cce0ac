//! A folder that has a folder of images for each class.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;

/// An image's file, and its class.
pub type Example = (PathBuf, usize);

/// The images of two or more classes.
#[derive(Debug, Default)]
pub struct Folder {
    /// The names of the classes' folders, sorted.
    pub names: Vec<String>,
    /// At least one image of each class.
    pub train: Vec<Example>,
    /// Every fifth image of each class, in order of name.
    pub test: Vec<Example>,
    /// What is neither hidden nor an image in the folder of a class.
    pub skipped: Vec<PathBuf>,
}

impl Folder {
    /// Lists the images in `root`, without opening them.
    pub fn scan(root: &Path) -> Result<Self> {
        let (classes, skipped): (Vec<_>, _) =
            entries(root)?.into_iter().partition(|path| path.is_dir());
        if classes.len() < 2 {
            let (root, found) = (root.display(), classes.len());
            let needed = "a folder of images for each of at least two classes";
            return Err(format!("{root} needs {needed}, and has {found}").into());
        }
        let mut folder = Self {
            skipped,
            ..Self::default()
        };
        for (label, class) in classes.iter().enumerate() {
            let (images, others): (Vec<_>, _) =
                entries(class)?.into_iter().partition(|path| is_image(path));
            if images.is_empty() {
                return Err(format!("{} has no .jpg, .jpeg or .png file", class.display()).into());
            }
            folder.names.push(name_of(class));
            folder.skipped.extend(others);
            for (place, image) in images.into_iter().enumerate() {
                match place % 5 {
                    4 => folder.test.push((image, label)),
                    _ => folder.train.push((image, label)),
                }
            }
        }
        Ok(folder)
    }
}

/// Sorted, and without what systems and archivers leave behind.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> =
        paths.map_err(|error| format!("cannot list {}: {error}", folder.display()))?;
    paths.retain(|path| {
        let name = name_of(path);
        !name.starts_with('.') && name != "__MACOSX"
    });
    paths.sort();
    Ok(paths)
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn is_image(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    matches!(extension.to_str(), Some("jpg" | "jpeg" | "png"))
}
