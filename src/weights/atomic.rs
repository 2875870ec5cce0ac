//! Replaces a file at once, so that a crash or a full disk leaves the old one whole.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const SUFFIX: &str = ".partial";

/// The next contents of a file, in a hidden file beside it. Dropping it discards them.
pub(crate) struct Replacement {
    file: BufWriter<File>,
    partial: PathBuf,
    destination: PathBuf,
}

impl Replacement {
    pub(crate) fn begin(destination: &Path) -> io::Result<Self> {
        let existing = fs::metadata(destination).ok();
        // Renaming would otherwise put a file in the place of a device or a pipe.
        let name = destination.file_name();
        let name = name.filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file));
        let name = name.ok_or_else(|| io::Error::other("it is not an ordinary file"))?;
        let mut prefix = OsString::from(".");
        prefix.extend([name, OsStr::new(".")]);
        remove_abandoned(folder_of(destination), &prefix);

        let (file, partial) = create_unique(folder_of(destination), &prefix)?;
        // Shows that this save is alive. Where files cannot be locked, none is taken for abandoned.
        let _ = file.lock();
        if let Some(existing) = existing {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(existing.permissions());
        }
        Ok(Self {
            file: BufWriter::new(file),
            partial,
            destination: destination.to_owned(),
        })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    /// Puts the contents on the disk, then the new name.
    pub(crate) fn commit(mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_all()?;
        fs::rename(&self.partial, &self.destination)?;
        if cfg!(unix) {
            match File::open(folder_of(&self.destination))?.sync_all() {
                // How a file system says that it cannot sync a folder.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.partial);
    }
}

fn folder_of(file: &Path) -> &Path {
    let parent = file.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

fn create_unique(folder: &Path, prefix: &OsStr) -> io::Result<(File, PathBuf)> {
    static SAVES: AtomicU64 = AtomicU64::new(0);
    loop {
        let (process, save) = (std::process::id(), SAVES.fetch_add(1, Ordering::Relaxed));
        let mut name = prefix.to_owned();
        name.push(format!("{process}-{save}{SUFFIX}"));
        let path = folder.join(name);
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            outcome => return Ok((outcome?, path)),
        }
    }
}

/// Frees the space that killed saves of one file hold.
fn remove_abandoned(folder: &Path, prefix: &OsStr) {
    let is_partial = |name: &OsStr| {
        let rest = name
            .as_encoded_bytes()
            .strip_prefix(prefix.as_encoded_bytes());
        let number = rest.and_then(|rest| rest.strip_suffix(SUFFIX.as_bytes()));
        number.is_some_and(|it| it.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-'))
    };
    // A save takes its lock before it writes, so a new and empty file may be about to be locked.
    let was_locked = |file: fs::Metadata| {
        let age = file.modified().ok().and_then(|time| time.elapsed().ok());
        file.is_file() && (file.len() > 0 || age > Some(Duration::from_secs(60)))
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_unlocked = || File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok());
        if is_partial(&entry.file_name()) && entry.metadata().is_ok_and(was_locked) && is_unlocked()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
