#[gpm::main]
fn not_async() {}

#[gpm::test]
fn test_not_async() {}

#[gpm::test]
async fn test_with_arguments(count: u32) {}

#[gpm::test]
async fn generic_test<T>() {}

#[gpm::test]
#[test]
async fn second_test_attribute() {}

#[gpm::test]
#[core::prelude::v1::test]
async fn second_test_attribute_by_path() {}

#[gpm::main]
struct NotAFunction;

mod generic {
    #[gpm::main]
    async fn main<T>() {}
}

#[gpm::main]
async fn main(arguments: Vec<String>) {}
