//! Files that are in the page cache.

use std::path::PathBuf;
use std::{env, fs};

use tempfile::TempDir;

use super::harness::{spawn_and_sum, time_rounds};
use crate::runtimes::{Runtime, Stream};
use crate::sample::{Params, Sample};

const SMALL_FILE: usize = 1 << 10;
const CHUNK: usize = 64 << 10;

/// Each of `TASKS` tasks reads its share of the files whole, one after another.
pub fn small_files<R: Runtime, const TASKS: usize>(rt: &R, params: Params) -> Sample {
    let folder = folder();
    let create = |i: usize| {
        let path = folder.path().join(i.to_string());
        fs::write(&path, [i as u8; SMALL_FILE]).expect("create a file");
        path
    };
    let paths: &[PathBuf] = (0..params.size).map(create).collect::<Vec<_>>().leak();
    let share = move |task| async move {
        let mut total = 0;
        for i in (task..paths.len()).step_by(TASKS) {
            let bytes = R::read_file(&paths[i]).await.expect("read a file");
            assert_eq!(bytes[0], i as u8);
            total += bytes.len();
        }
        total
    };
    let round = move || async move {
        assert_eq!(spawn_and_sum::<R, _>(TASKS, share).await, params.size * SMALL_FILE);
    };
    rt.run(time_rounds(params, params.size, round))
}

/// The size is in MiB.
pub fn large_file<R: Runtime>(rt: &R, params: Params) -> Sample {
    let (folder, size) = (folder(), params.size << 20);
    let path = folder.path().join("large");
    let contents: Vec<_> = (0..size / CHUNK).map(|chunk| [chunk as u8; CHUNK]).collect();
    fs::write(&path, contents.as_flattened()).expect("create the file");
    let round = move || {
        let path = path.clone();
        async move {
            let mut file = R::open(&path).await.expect("open the file");
            let (mut buf, mut total) = (vec![0; CHUNK], 0);
            while let n @ 1.. = file.read(&mut buf).await.expect("read the file") {
                assert_eq!(buf[0], (total / CHUNK) as u8);
                total += n;
            }
            assert_eq!(total, size);
        }
    };
    rt.run(time_rounds(params, size / CHUNK, round))
}

/// It is beside this program, since the system's temporary folder is often not on a disk.
fn folder() -> TempDir {
    let program = env::current_exe().expect("find this program");
    tempfile::tempdir_in(program.parent().expect("a program is in a folder"))
        .expect("make a folder")
}
