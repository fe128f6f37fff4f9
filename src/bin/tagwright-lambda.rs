// Use mimalloc, because the AWS SDK and the rules parser make many small allocations. With glibc's allocator, those
// took a fifth of the CPU time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), lambda_runtime::Error> {
    tagwright::run_function()
}
