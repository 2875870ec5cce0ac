//! A save leaves one whole file, and nothing else.

use std::fs::File;

use tapeless::weights;

use super::*;
use crate::support::Outcome;

#[test]
fn saves_that_race_leave_one_of_them_whole() {
    let folder = Folder::new();
    let path = folder.path("shared");
    std::thread::scope(|scope| {
        for value in [1.0, 2.0, 3.0] {
            let path = &path;
            scope.spawn(move || {
                let values = Tensor::<_, f32, _>::full((Dyn(5000),), value, Cpu).unwrap();
                let mut model = [0, 1].map(|_| Param::new(values.clone()));
                for _ in 0..5 {
                    weights::save(&model, path).unwrap();
                    weights::load(&mut model, path).unwrap();
                    assert_eq!(
                        model[0].min().item().unwrap(),
                        model[1].max().item().unwrap()
                    );
                }
            });
        }
    });
    assert_eq!(folder.names(), ["shared"]);
}

#[test]
fn a_save_clears_up_after_killed_ones_only() -> Outcome {
    let folder = Folder::new();
    let kept = [
        ".model.7-0.partial",
        ".model.notes.partial",
        ".other.8-0.partial",
    ];
    for name in kept.into_iter().chain([".model.8-0.partial"]) {
        folder.write(name, "half of a file");
    }
    let empty = File::create(folder.path(".model.9-0.partial")).unwrap();
    empty.set_modified(std::time::UNIX_EPOCH).unwrap();
    let running = File::open(folder.path(kept[0])).unwrap();
    running.lock().unwrap();
    weights::save(&square(Cpu), folder.path("model"))?;
    assert_eq!(folder.names(), [&kept[..], &["model"]].concat());
    Ok(())
}

#[test]
fn a_path_that_cannot_be_a_file_is_refused() {
    let (folder, layer) = (Folder::new(), square(Cpu));
    fs::create_dir(folder.path("folder")).unwrap();
    let outcome = weights::save(&layer, folder.path("folder"));
    assert_refused(outcome, ErrorKind::Io, "folder: it is not an ordinary file");
    let outcome = weights::save(&layer, folder.path("absent/model"));
    assert_refused(outcome, ErrorKind::Io, "absent/model: ");
    assert_eq!(folder.names(), ["folder"]);
}

#[cfg(unix)]
#[test]
fn a_private_file_stays_private() -> Outcome {
    use std::os::unix::fs::PermissionsExt;

    let folder = Folder::new();
    let path = folder.holding(&[]);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    weights::save(&square(Cpu), &path)?;
    assert_eq!(
        fs::metadata(path).unwrap().permissions().mode() & 0o777,
        0o600
    );
    Ok(())
}
