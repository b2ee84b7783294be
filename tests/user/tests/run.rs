//! The program, as the workspace builds it.

#[test]
fn a_users_program_and_backend_work() {
    let printed =
        hal_test_support::succeed(&mut std::process::Command::new(env!("CARGO_BIN_EXE_hal-user")));
    assert!(
        printed.contains("sorts, scans and multiplies")
            && printed.contains("the toy backend passes"),
        "{printed}"
    );
}
