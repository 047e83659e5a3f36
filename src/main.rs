/// Large jobs spend much of their time on page faults, and this allocator uses huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    splitplan::run()
}
