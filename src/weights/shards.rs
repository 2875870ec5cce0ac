//! Finds the files of a model: one, or the shards that an index lists.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::format::LONGEST_HEADER;
use super::reader::{Reader, invalid, open, unreadable};
use crate::__private::Caller;
use crate::{ErrorKind, Result};

/// What Hugging Face's libraries call them.
const IN_A_FOLDER: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];

impl Reader {
    /// Opens a safetensors file, an index of shards, or a folder that holds either.
    pub(super) fn open_weights(caller: Caller, path: &Path) -> Result<Self> {
        let mut path = path.to_owned();
        if path.is_dir() {
            let mut candidates = IN_A_FOLDER.iter().map(|name| path.join(name));
            path = candidates.find(|it| it.exists()).ok_or_else(|| {
                let ([file, index], folder) = (IN_A_FOLDER, path.display());
                let message = format!("the folder {folder} holds neither {file} nor {index}");
                caller.error(ErrorKind::Io, message)
            })?;
        }
        match path.extension().is_some_and(|it| it == "json") {
            true => Self::open_shards(caller, &path),
            false => Self::open(caller, &path),
        }
    }

    fn open_shards(caller: Caller, index: &Path) -> Result<Self> {
        let mut all = Self {
            caller,
            path: index.to_owned(),
            tensors: BTreeMap::new(),
            files: Vec::new(),
            metadata: HashMap::new(),
        };
        for (file, mut listed) in read_index(caller, index)? {
            let shard = Self::open(caller, &index.with_file_name(&file))?;
            for (name, (info, _)) in shard.tensors {
                if !listed.remove(&name) {
                    let cause = format!("does not put `{name}` in {file}, which has it");
                    return Err(invalid(caller, index, &cause));
                }
                all.tensors.insert(name, (info, all.files.len()));
            }
            if let Some(name) = listed.first() {
                let cause = format!("puts `{name}` in {file}, which lacks it");
                return Err(invalid(caller, index, &cause));
            }
            all.files.extend(shard.files);
        }
        Ok(all)
    }
}

/// The names of the tensors in each shard.
fn read_index(caller: Caller, path: &Path) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let refuse =
        |cause: String| invalid(caller, path, &format!("is not an index of shards: {cause}"));
    let (file, length) = open(caller, path)?;
    if length > LONGEST_HEADER {
        return Err(refuse(format!(
            "it has {length} bytes, past the limit of {LONGEST_HEADER}"
        )));
    }
    let mut text = String::new();
    let outcome = file.take(length).read_to_string(&mut text);
    outcome.map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => refuse("it is not UTF-8".to_owned()),
        _ => unreadable(caller, path, &error),
    })?;
    let index: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| refuse(error.to_string()))?;
    let map = index["weight_map"].as_object();
    let mut shards = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, file) in map.ok_or_else(|| refuse("it has no `weight_map`".to_owned()))? {
        // An index from elsewhere must not reach outside its folder.
        let is_beside = |file: &&str| Path::new(file).file_name().is_some_and(|it| it == *file);
        let Some(file) = file.as_str().filter(is_beside) else {
            return Err(refuse(format!(
                "`{name}` is in {file}, which is not the name of a file beside it"
            )));
        };
        shards
            .entry(file.to_owned())
            .or_default()
            .insert(name.clone());
    }
    Ok(shards)
}
