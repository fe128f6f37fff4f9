// The AWS SDK and the table's parser make many small allocations. glibc's allocator spent a fifth of the CPU on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), lambda_runtime::Error> {
    tagwright::run_function()
}
