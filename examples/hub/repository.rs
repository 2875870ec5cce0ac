//! A repository's part of the cache: `refs/main` names a commit, and `snapshots/COMMIT` has its files.

use std::env;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::Error;
use super::download::{Client, Failure};

#[derive(Debug)]
pub(super) struct Repository {
    pub(super) name: String,
    pub(super) endpoint: String,
    pub(super) cache: PathBuf,
}

impl Repository {
    pub(super) fn from_environment(name: &str) -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let below = |name, rest| variable(name).map(|folder| Path::new(&folder).join(rest));
        let in_home = || {
            let home = env::home_dir().unwrap_or_default();
            home.join(".cache/huggingface/hub")
        };
        let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        Self {
            name: name.into(),
            endpoint: endpoint.to_string_lossy().trim_end_matches('/').into(),
            cache: (variable("HF_HUB_CACHE").map(PathBuf::from))
                .or_else(|| below("HF_HOME", "hub"))
                .or_else(|| below("XDG_CACHE_HOME", "huggingface/hub"))
                .unwrap_or_else(in_home),
        }
    }

    pub(super) fn file(&self, name: &str) -> Result<PathBuf, Error> {
        self.fetch(name).map_err(|why| {
            let (repository, endpoint) = (&self.name, &self.endpoint);
            Error(format!(
                "the download of {name} from {endpoint}/{repository} failed: {why}\n\
                 Try again, or put the model's files in a folder and give it with --model."
            ))
        })
    }

    fn fetch(&self, name: &str) -> Result<PathBuf, Failure> {
        let folder = format!("models--{}", self.name.replace('/', "--"));
        let root = self.cache.join(folder);
        let path_at = |commit: &str| root.join("snapshots").join(commit).join(name);
        let url_at =
            |revision: &str| format!("{}/{}/resolve/{revision}/{name}", self.endpoint, self.name);

        // The first download settles the commit, so that a model's files all come from one.
        let reference = root.join("refs/main");
        let settled = fs::read_to_string(&reference).ok();
        let settled = settled.as_deref().filter(|text| is_commit(text));
        if let Some(path) = settled.map(path_at).filter(|path| path.is_file()) {
            return Ok(path);
        }
        let client = Client::new();
        let about = client.describe(&url_at(settled.unwrap_or("main")))?;
        let commit = about.commit.as_deref().filter(|text| is_commit(text));
        let commit = settled.or(commit).ok_or("the server named no commit")?;

        let path = path_at(commit);
        let partial = root
            .join("blobs")
            .join(format!("{commit}-{name}.incomplete"));
        let in_cache = |error| format!("cannot write in {}: {error}", root.display());
        for file in [&path, &partial, &reference] {
            fs::create_dir_all(file.parent().unwrap_or(&root)).map_err(in_cache)?;
        }
        let mut file = lock(&partial).map_err(in_cache)?;
        // Whoever held the lock may have been fetching this very file.
        if !path.is_file() {
            file.set_len(0).map_err(in_cache)?;
            client.copy(&url_at(commit), name, about.size, &mut file)?;
            file.sync_all().map_err(in_cache)?;
            fs::rename(&partial, &path).map_err(in_cache)?;
        }
        if settled.is_none() {
            fs::write(&reference, commit).map_err(in_cache)?;
        }
        Ok(path)
    }
}

/// It becomes a part of a path, so nothing else may pass.
fn is_commit(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn lock(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    let file = options
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    file.lock()?;
    Ok(file)
}
