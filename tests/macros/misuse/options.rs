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

#[gpm::test(threads = 4)]
async fn unknown_in_a_test() {}

#[gpm::main(flavor = "current_thread")]
async fn tokios_flavor() {}

#[gpm::main(current_thread = true)]
async fn flag_with_a_value() {}

#[gpm::test(start_paused)]
async fn paused_without_a_value() {}

#[gpm::main(current_thread, procs = 2)]
async fn one_thread_and_procs() {}

#[gpm::test(procs = 2, start_paused = true)]
async fn procs_and_paused() {}

#[gpm::test(seed = 7, procs = 2)]
async fn seed_and_procs() {}

#[gpm::test(procs = 2, seeds = 7)]
async fn procs_and_seeds() {}

#[gpm::test(seeds = 0)]
async fn no_seeds() {}

#[gpm::test(seed = -1)]
async fn negative_seed() {}

#[gpm::test(seed = 18446744073709551615, seeds = 2)]
async fn past_the_last_seed() {}

#[gpm::main(seed = 7)]
async fn seed_outside_a_test() {}

fn main() {}
