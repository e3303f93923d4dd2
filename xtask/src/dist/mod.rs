//! `cargo xtask dist`: a tarball and a Debian package for this machine's system, in `target/dist`.

mod guided;
mod layout;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use testbed::target_dir;

use crate::ours::OurProgram;
use layout::Tree;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Options {
    /// Build twice, the second time guided by a profile of the benchmark. Needs llvm-profdata.
    #[arg(long, conflicts_with_all = ["server", "profile"])]
    pgo: bool,
    #[command(flatten)]
    ours: OurProgram,
}

pub fn run(options: &Options) -> Result<()> {
    let program = if options.pgo { guided::build()? } else { options.ours.get("release")?.path };
    let dist = target_dir().join("dist");
    fs::create_dir_all(&dist)?;
    tarball(&program, &dist)?;
    deb(&program, &dist)
}

fn tarball(program: &Path, dist: &Path) -> Result<()> {
    let (stage, name) = (tempfile::tempdir()?, format!("cinnabar-{VERSION}-{ARCH}-{OS}"));
    let tree = Tree::new(stage.path().join(&name));
    tree.program(program, "bin")?;
    tree.links("bin", "")?;
    tree.configs("etc")?;
    tree.units("systemd")?;
    tree.manual(".")?;
    let file = dist.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "-czf"]).arg(&file).arg("-C").arg(stage.path()).arg(name);
    output(&mut tar)?;
    println!("{}", file.display());
    Ok(())
}

fn deb(program: &Path, dist: &Path) -> Result<()> {
    let stage = tempfile::tempdir()?;
    let root = stage.path().join("root");
    let tree = Tree::new(root.clone());
    tree.program(program, "usr/bin")?;
    // Redis's own packages have these names in /usr/bin, and may stay installed.
    tree.links("usr/lib/cinnabar", "../../bin/")?;
    tree.configs("etc/cinnabar")?;
    tree.units("usr/lib/systemd/system")?;
    tree.manual("usr/share/doc/cinnabar")?;
    tree.debian_scripts()?;

    let architecture = output(Command::new("dpkg").arg("--print-architecture"))?;
    let libc = output(Command::new("getconf").arg("GNU_LIBC_VERSION"))?.replace("glibc ", "");
    let control = format!(
        "Package: cinnabar\nVersion: {VERSION}\nArchitecture: {architecture}\n\
         Maintainer: The Cinnabar contributors\nSection: database\nPriority: optional\n\
         Depends: adduser, libc6 (>= {libc}), libgcc-s1\nSuggests: redis-tools\n\
         Description: in-memory data server for Redis's clients and files\n \
         It runs as a master, a replica, a Sentinel or a cluster node.\n"
    );
    tree.write("DEBIAN/control", control, 0o644)?;
    let file = dist.join(format!("cinnabar_{VERSION}_{architecture}.deb"));
    output(Command::new("dpkg-deb").args(["--root-owner-group", "--build"]).arg(root).arg(&file))?;
    println!("{}", file.display());
    Ok(())
}

/// Runs `command`, which must succeed, and gives what it printed.
fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let done = command.stderr(Stdio::inherit()).output();
    let done = done.with_context(|| format!("cannot run {name}"))?;
    ensure!(done.status.success(), "{name} failed");
    Ok(String::from_utf8(done.stdout)?.trim().into())
}
