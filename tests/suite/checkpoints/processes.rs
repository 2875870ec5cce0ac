//! Runs that are killed, interrupted or out of disk space. Each test starts itself as the child.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use signal_hook::consts::SIGXFSZ;
use signal_hook::flag::register_conditional_shutdown;
use tapeless::ErrorKind;
use tapeless::prelude::*;

use super::Scratch;
use super::resuming::{VERSION_1, parts};
use super::run::Run;
use crate::support::{Outcome, assert_close, values};
use crate::training::{assert_refused, gradients, weights};

const PATH: &str = "TAPELESS_TEST_CHECKPOINT";
/// A child that nobody stops ends here.
const MOST_BATCHES: usize = 20_000;

/// In a child, the file that it works on.
fn as_child() -> Option<PathBuf> {
    env::var_os(PATH).map(PathBuf::from)
}

/// Tells the parent that the child has got this far.
fn report() {
    std::io::stderr().write_all(b"here\n").unwrap();
}

struct Child {
    process: process::Child,
    reports: Lines<BufReader<ChildStderr>>,
}

impl Child {
    /// Starts the calling test again, after the shell commands in `setup`.
    fn start(path: &Path, setup: &str) -> Self {
        let mut process = Command::new("sh")
            .args(["-c", &format!("{setup}\nexec \"$0\" \"$@\"")])
            .arg(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(PATH, path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let reports = BufReader::new(process.stderr.take().unwrap()).lines();
        Self { process, reports }
    }

    fn await_report(&mut self) {
        let line = self.reports.next().expect("the child has ended").unwrap();
        if line != "here" {
            let rest: Vec<_> = self.reports.by_ref().map_while(Result::ok).collect();
            panic!("the child said: {line}\n{}", rest.join("\n"));
        }
    }

    fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.process.id());
        let sent = Command::new("sh").args(["-c", &command]).status();
        assert!(sent.unwrap().success());
    }

    /// Waits for its end. It must have said nothing but its reports.
    fn finish(mut self) -> ExitStatus {
        let said = self.reports.by_ref().map_while(Result::ok);
        let said: Vec<_> = said.filter(|line| line != "here").collect();
        assert!(said.is_empty(), "the child said: {}", said.join("\n"));
        self.process.wait().unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// The length of each other file in its folder.
fn files_beside(path: &Path) -> Vec<u64> {
    let entries = fs::read_dir(path.parent().unwrap()).unwrap().flatten();
    let others = entries.filter(|entry| entry.path() != path);
    others.map(|it| it.metadata().unwrap().len()).collect()
}

/// Fails unless the file holds just what a run that never stopped has. Returns how far that is.
fn assert_unbroken(path: &Path) -> tapeless::Result<usize> {
    let mut resumed = Run::new(1, Cpu)?;
    resumed.checkpoint().load(path)?;
    let batches = resumed.losses.len();
    assert!(fs::read(path).unwrap() == Run::new(0, Cpu)?.until(batches)?.bytes());
    Ok(batches)
}

#[test]
fn a_run_killed_at_any_moment_resumes_to_the_same_bits() -> Outcome {
    if let Some(path) = as_child() {
        // The signal's own action cannot be relied on: a parent may have had it ignored.
        register_conditional_shutdown(SIGXFSZ, 99, Arc::new(true.into())).unwrap();
        let mut run = Run::new(0, Cpu)?;
        run.checkpoint().resume(&path)?;
        while run.losses.len() < MOST_BATCHES {
            report();
            run.step()?;
            run.checkpoint().save(&path)?;
        }
        return Ok(());
    }
    let (file, mut rng) = (Scratch::new(), Rng::new(0));
    for _ in 0..20 {
        // Somewhere in the next step or its save, going by how long the last took.
        let mut child = Child::start(&file.path, "");
        child.await_report();
        let start = Instant::now();
        child.await_report();
        thread::sleep(start.elapsed() * (rng.next_u64() % 100) as u32 / 100);
        child.process.kill().unwrap();
        assert!(child.finish().signal().is_some());
    }
    // A save that is killed before it writes may leave an empty file.
    let litter = || files_beside(&file.path).iter().sum::<u64>();
    for blocks in [1, 7, 14] {
        // It dies when a save has written this many blocks of 512 bytes.
        let (setup, last) = (format!("ulimit -f {blocks}"), fs::read(&file.path));
        assert_eq!(Child::start(&file.path, &setup).finish().code(), Some(99));
        assert_eq!(litter(), blocks * 512, "it died inside a save");
        assert!(fs::read(&file.path).unwrap() == last.unwrap());
    }
    let mut run = Run::new(1, Cpu)?;
    run.checkpoint().load(&file.path)?;
    run.step()?;
    run.checkpoint().save(&file.path)?;
    assert_eq!(litter(), 0, "a save clears up after those");
    assert!(assert_unbroken(&file.path)? > 20);
    Ok(())
}

#[test]
fn ctrl_c_saves_before_the_run_ends() -> Outcome {
    if let Some(path) = as_child() {
        let (mut run, interrupt) = (Run::new(0, Cpu)?, Interrupt::catch()?);
        run.checkpoint().resume(&path)?;
        run.step()?;
        report();
        while !interrupt.is_requested() {
            assert!(run.losses.len() < MOST_BATCHES);
            run.step()?;
        }
        assert!(Interrupt::catch()?.is_requested());
        return run.checkpoint().save(&path);
    }
    let file = Scratch::new();
    for signal in ["INT", "TERM"] {
        let mut child = Child::start(&file.path, "");
        child.await_report();
        child.signal(signal);
        assert!(child.finish().success());
    }
    assert!(assert_unbroken(&file.path)? >= 2);
    Ok(())
}

#[test]
fn a_second_ctrl_c_ends_a_run_that_is_stuck() -> Outcome {
    if as_child().is_some() {
        Interrupt::catch()?;
        report();
        // This returns only if the parent ends.
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return Ok(());
    }
    let mut child = Child::start(Path::new("unused"), "");
    child.await_report();
    for _ in 0..600 {
        child.signal("INT");
        thread::sleep(Duration::from_millis(50));
        if let Some(status) = child.process.try_wait().unwrap() {
            assert_eq!(status.code(), Some(130));
            return Ok(());
        }
    }
    panic!("the child did not end");
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint_whole() -> Outcome {
    if let Some(path) = as_child() {
        let outcome = Run::new(1, Cpu)?.until(1)?.checkpoint().save(&path);
        assert_refused(outcome, ErrorKind::Io, "cannot write");
        return Ok(());
    }
    let file = Scratch::holding(VERSION_1);
    for blocks in [0, 9] {
        // With its signal ignored, this limit fails a write as a full disk does.
        let setup = format!("trap '' XFSZ; ulimit -f {blocks}");
        assert!(Child::start(&file.path, &setup).finish().success());
        assert!(fs::read(&file.path).unwrap() == VERSION_1);
        assert!(files_beside(&file.path).is_empty());
    }
    Ok(())
}

#[test]
fn adam_resumes_in_a_new_process() -> Outcome {
    fn check<D: Device>(path: &Path, device: D) -> Outcome {
        let fresh = || (weights::<f32, D>(&[1.0], device), Adam::new(0.1));
        let step = |(weight, adam): &mut (_, Adam), slope| {
            let gradients = gradients(weight, &[slope])?;
            adam.step(weight, &gradients).map(|()| values(weight))
        };
        let (mut unbroken, mut resumed) = (fresh(), fresh());
        assert_close(&step(&mut unbroken, 1.0)?, &[0.9], 1e-6, "first step");
        if as_child().is_some() {
            return parts(&mut unbroken.0, &mut unbroken.1).save(path);
        }
        parts(&mut resumed.0, &mut resumed.1).load(path)?;
        let second = step(&mut resumed, -1.0)?;
        assert_close(&second, &[0.905263], 1e-6, "second step");
        assert_eq!(second, step(&mut unbroken, -1.0)?);
        Ok(())
    }

    if let Some(path) = as_child() {
        return check(&path, Cpu);
    }
    let file = Scratch::new();
    assert!(Child::start(&file.path, "").finish().success());
    check(&file.path, Cpu)?;
    crate::support::gpu().map_or(Ok(()), |gpu| check(&file.path, gpu))
}
