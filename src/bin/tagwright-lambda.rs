fn main() -> Result<(), lambda_runtime::Error> {
    tagwright::run_function()
}
