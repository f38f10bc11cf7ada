#[gpm::main(procs = 0)]
async fn zero() {}

#[gpm::main(procs = 1025)]
async fn too_many() {}

#[gpm::main(procs = -1)]
async fn negative() {}

#[gpm::main(procs = "4")]
async fn text() {}

#[gpm::main(procs = 1.5)]
async fn fraction() {}

#[gpm::main(procs)]
async fn no_value() {}

#[gpm::main(procs = 1, procs = 2)]
async fn repeated() {}

#[gpm::main(threads = 4)]
async fn unknown() {}

#[gpm::main(worker_threads = 4)]
async fn tokios_name() {}

#[gpm::main(crate = gpm)]
async fn unquoted_path() {}

#[gpm::main(crate = "not a path")]
async fn bad_path() {}

#[gpm::test(procs = 0)]
async fn in_a_test() {}

fn main() {}
