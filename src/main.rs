fn main() -> std::process::ExitCode {
    splitplan::run()
}
