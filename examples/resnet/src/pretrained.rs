//! A model with its configuration, from the hub or in a folder.

use std::fs;
use std::path::Path;

use tapeless::prelude::*;
use tapeless::weights;

use crate::Result;
use crate::config::{Config, read_json};
use crate::hub::Source;
use crate::model::{Classes, ResNet};

const REPOSITORY: &str = "timm/resnet18.a1_in1k";
/// timm's files leave out the names of ImageNet's classes, and this configuration has them.
const REPOSITORY_WITH_NAMES: &str = "microsoft/resnet-50";
const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";

/// A trained model.
#[derive(Debug)]
pub struct Pretrained<D: Device> {
    /// It starts in evaluation mode.
    pub model: ResNet<D>,
    /// Its classes and its preprocessing.
    pub config: Config,
}

impl<D: Device> Pretrained<D> {
    /// The model in `folder`, or else `timm/resnet18.a1_in1k` from the hub.
    pub fn load(folder: Option<&Path>, device: D) -> Result<Self> {
        let source = Source::new(folder, REPOSITORY);
        let config = Config::read(&source.file(CONFIG)?)?;
        let (path, features, classes) = (source.weights()?, config.features, config.classes);

        // No memory is taken on the configuration's word alone.
        let stored = weights::sizes(&path)?;
        let largest = [
            ("fc.weight".into(), vec![classes, features]),
            (
                "layer4.1.conv2.weight".into(),
                vec![features, features, 3, 3],
            ),
        ];
        if let Some((name, sizes)) = largest.iter().find(|tensor| !stored.contains(tensor)) {
            let path = path.display();
            return Err(
                format!("{path} lacks the `{name}` of {sizes:?} that {CONFIG} implies").into(),
            );
        }

        let mut model = ResNet::new(features / 8, Classes(classes), &mut Rng::new(0), device)?;
        weights::load(&mut model, path)?;
        model.eval();
        Ok(Self { model, config })
    }

    /// Writes what [`load`](Self::load) reads, into a folder that [`reserve`] accepts.
    pub fn save(&self, folder: &Path) -> Result<()> {
        reserve(folder)?;
        weights::save(&self.model, folder.join(WEIGHTS))?;
        self.config.write(&folder.join(CONFIG))
    }

    /// The classes of an image, each with its probability, from the likeliest down.
    pub fn classify(&self, path: &Path) -> Result<Vec<(usize, f32)>> {
        let device = self.model.fc.weight.device();
        let image = self.config.preprocessing.load(&[path], device)?;
        let probabilities = self.model.forward(&image).softmax::<1>().to_vec()?;
        let mut ranked: Vec<_> = probabilities.into_iter().enumerate().collect();
        ranked.sort_by(|first, second| second.1.total_cmp(&first.1));
        Ok(ranked)
    }
}

/// Makes a folder for a new model. Fails if saving there would replace a file.
pub fn reserve(folder: &Path) -> Result<()> {
    let shown = folder.display();
    if let Some(name) = [WEIGHTS, CONFIG]
        .iter()
        .find(|name| folder.join(name).exists())
    {
        return Err(
            format!("{shown} already has a {name}; remove it, or choose another folder").into(),
        );
    }
    fs::create_dir_all(folder).map_err(|error| format!("cannot make {shown}: {error}").into())
}

/// The names of the hub model's classes.
pub fn imagenet_names() -> Result<Vec<String>> {
    let json = read_json(&Source::new(None, REPOSITORY_WITH_NAMES).file(CONFIG)?)?;
    let name = |class: usize| Some(json["id2label"][class.to_string()].as_str()?.to_owned());
    let names: Option<_> = (0..1000).map(name).collect();
    names.ok_or_else(|| format!("{REPOSITORY_WITH_NAMES} does not name every class").into())
}
