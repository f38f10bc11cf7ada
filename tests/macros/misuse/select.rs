use gpm::select;

async fn grammar() {
    select! {}
    select! { ready(1) => {} }
    select! { n = ready(1) }
    select! { n = ready(1) if true => {} }
    select! { n = ready(1) => n m = ready(2) => m }
    select! { n = ready(1) => {} biased; }
    select! { default => {} default => {} }
    select! { else => {} else => {} }
    select! { default, if true => {} }
    select! { #[inline] n = ready(1) => {} }
    select! { #[cfg(test)] default => {} }
}

fn main() {}
