#include "failure/causes.h"

const cause_row causes[] = {
    {{"time_limit", "the job reached its time limit",
      "Ask for more with cluster.walltime, or set trainer.resumeArgs so that the run can continue "
      "in a new job.",
      REMEDY_RESTART},
     "due to time limit|job killed: walltime|walltime*exceeded limit|term_runlimit|"
     "exceeded hard wallclock time",
     true},
    {{"gpu_ecc", "a GPU reported an uncorrectable memory error",
      "The card is at fault, not the trainer. Your runs avoid it for a day; tell the "
      "administrator.",
      REMEDY_RESTART},
     "uncorrectable ecc|eccuncorrectable|ecc_uncorrectable|double bit ecc|"
     "uncorrectable nvlink error|xid (*): 48,|xid (*): 94,|xid (*): 95,|"
     "eccnotcorrectable|hw exception by gpu*ecc|amdgpu*uncorrectable hardware error",
     false},
    {{"gpu_xid", "the GPU driver reported a fault",
      "Look up the Xid number or amdgpu error that `dmesg` shows. Your runs avoid the card for a "
      "day; tell the administrator.",
      REMEDY_RESTART},
     "nvrm: xid|fallen off the bus|gpu is lost|unable to determine the device handle for gpu|"
     "hw exception by gpu|amdgpu*gpu reset begin|amdgpu*ring*timeout",
     false},
    {{"driver_mismatch", "the GPU driver does not match its libraries",
      "After a driver update the host needs a reboot. Otherwise install a build of the framework "
      "for a CUDA version that `nvidia-smi` says the driver supports.",
      REMEDY_NONE},
     "driver/library version mismatch|driver version is insufficient|"
     "cudaerrorinsufficientdriver|nvidia driver on your system is too old|"
     "unsupported display driver / cuda driver|forward compatibility was attempted|"
     "system_driver_mismatch|ptx was compiled with an unsupported toolchain|nvrm: api mismatch|"
     "hiperrorinsufficientdriver|rock module is not loaded",
     false},
    {{"no_kernel_image", "the trainer was not built for this GPU",
      "Install or build a version for this card's architecture, or choose another card with "
      "gpu.devices.",
      REMEDY_NONE},
     "no kernel image is available|nokernelimagefordevice|no_binary_for_gpu|"
     "error*invalid device function|nobinaryforgpu|rocblas "
     "error*tensilelibrary|hsa_status_error_invalid_isa",
     false},
    {{"gpu_unseen", "the trainer's framework sees no AMD GPU",
      "Install its build for ROCm, and see that nothing sets HIP_VISIBLE_DEVICES on top of the "
      "run's mask. In a container, pass --rocm or the GPU's devices.",
      REMEDY_NONE},
     "no hip gpus are available|no rocm-capable device is detected|error*hiperrornodevice|unable "
     "to open /dev/kfd",
     false},
    {{"miopen_cache", "MIOpen cannot use its cache of kernels",
      "Ranks or runs share it, or it is on a network file system. Set env.MIOPEN_USER_DB_PATH and "
      "env.MIOPEN_CUSTOM_CACHE_DIR to a local folder, such as /tmp/${run.id}.",
      REMEDY_RESTART},
     "miopen*sqlite*error|miopen error*sqlite|miopen*readonly database|miopen*database is locked",
     false},
    {{"dataloader_shm", "the data loader ran out of shared memory",
      "Use fewer loader workers, or enlarge /dev/shm (in Docker: --shm-size or --ipc=host).",
      REMEDY_RESTART},
     "insufficient shared memory|out of shared memory|unable to write to file </torch_|"
     "unable to allocate shared memory|unable to open shared memory object|"
     "dataloader worker*bus error|error while creating shared memory segment",
     false},
    {{"gpu_oom", "out of GPU memory",
      "Lower the batch size, or set restart.onOom = shrink to have it halved for you.",
      REMEDY_SMALLER_BATCH},
     "cuda out of memory|hip out of memory|xpu out of memory|mps backend out of memory|"
     "cuda*error*out of memory|cuda failure*out of memory|cuda_error_out_of_memory|"
     "cudaerrormemoryallocation|hiperroroutofmemory|"
     "hip error: out of "
     "memory|hipmalloc*failed|rocblas_status_memory_error|hsa_status_error_out_of_resources*"
     "available free mem|"
     "cuda.outofmemoryerror|"
     "torch.outofmemoryerror|cuda.memory.outofmemoryerror|resource_exhausted*out of memory|"
     "resource exhausted*out of memory|oom when allocating*gpu|resourceexhaustederror*gpu|"
     "resourceexhaustederror: graph execution|resourceexhaustederror*failed to allocate memory|"
     "cublas_status_alloc_failed|cudnn_status_alloc_failed|cudamalloc*failed|"
     "cudamalloc*out of memory|out of memory error on gpu|"
     "check failed*cudasuccess*out of memory|failed to allocate*device*memory|"
     "error*cuda*out of memory|resource_exhausted*failed to allocate*on device|"
     "allocation failed*[device]|[device] allocation failed|npu out of memory|"
     "out of memory on device|out of gpu memory|out of device memory|"
     "error out of memory at line|unable to find a valid cudnn algorithm|"
     "failed to cuda calloc|failed to cuda malloc|cuda failure 2 |can't allocate [device]|"
     "cannot allocate*[device]|cusolver_status_alloc_failed|cufft_alloc_failed|"
     "cusparse_status_alloc_failed|cudnn_status_internal_error_device_allocation_failed|"
     "cudnn_status_not_supported_*insufficient*memory|miopenstatusallocfailed|"
     "hipblas_status_alloc_failed|cupy*outofmemoryerror|outofmemoryerror: out of memory allocating|"
     "std::bad_alloc*cuda|rmm::out_of_memory|xgboosterror*memory allocation error|"
     "no available memory for the cache blocks|ur_result_error_out_of_device_memory",
     false},
    {{"host_oom", "out of host memory",
      "Ask for more with cluster.memory, or use less: fewer loader workers, smaller caches, a "
      "larger Java heap limit.",
      REMEDY_RESTART},
     "oom_kill event|oom-kill event|oom-kill:|oom killed|oomkilled|out of memory: kill|"
     "exceeded job memory limit|exceeded step memory limit|srun: error*out of memory|"
     "job killed: mem|job killed: vmem|term_memlimit|memoryerror|std::bad_alloc|"
     "cannot allocate memory|defaultcpuallocator: |oom when allocating*cpu|"
     "dataloader worker*signal: killed|node running low on memory|"
     "can't allocate [host]|allocation failed*[host]|cannot allocate*[host]|"
     "physical memory usage is too high|cannot allocate new *pointer(|"
     "[host] allocation failed|host_allocation_failed|memory allocation of * bytes failed|"
     "paging file is too small|"
     "insufficient memory for the java runtime|error: cannot allocate vector of size",
     false},
    {{"disk_full", "the disk is full",
      "Free some space or quota, and set checkpoint.keep so that old checkpoints are removed. Then "
      "resume the run.",
      REMEDY_NONE},
     "no space left on device|disk quota exceeded|not enough free disk space|"
     "pytorchstreamwriter failed writing file|database or disk is full",
     false},
    {{"cuda_illegal_access", "a GPU kernel made an illegal access",
      "Run once with env.CUDA_LAUNCH_BLOCKING = 1 to see which call it is. An index or a label out "
      "of range is the usual reason.",
      REMEDY_RESTART},
     "illegal memory access|cudaerrorillegaladdress|cuda_error_illegal_address|"
     "device-side assert triggered|cuda error: misaligned address|unspecified launch failure|"
     "illegal instruction was encountered|memory access fault by gpu|"
     "hiperrorillegaladdress|hsa_status_error_memory_aperture_violation|hsa_status_error_memory_"
     "fault|hsa_status_error_exception",
     false},
    {{"mpi_help_missing", "Open MPI cannot find its own files",
      "It has been moved since it was built. Set env.OPAL_PREFIX to the folder that holds its bin "
      "and share, or load its module in trainer.setup. If it then complains of munge, also set "
      "env.PMIX_MCA_psec=^munge.",
      REMEDY_NONE},
     "you were supposed to get help about|couldn't open the help file|"
     "mpirun: error: unknown option \"-n\"",
     false},
    {{"port_in_use", "a network port is taken",
      "Another process listens on it, perhaps an earlier run. End that one, or give the trainer "
      "another port, such as with env.MASTER_PORT.",
      REMEDY_RESTART},
     "address already in use|eaddrinuse|server socket has failed to listen",
     false},
    {{"needs_input", "the trainer asked a question, and has no standard input to answer it",
      "Give the answer beforehand: by an option such as --yes, by logging in first, or with a "
      "command such as sh -c 'yes | python train.py'.",
      REMEDY_NONE},
     "eoferror: eof when reading a line|nosuchelementexception: no line found|"
     "api_key not configured (no-tty)|bdb.bdbquit|\nbdbquit|[y/n]|(y/n)|[yes/no]|(yes/no)|"
     "([y]/n)|(y/[n])|: aborted!\n|\nenter *: \n|\nplease enter*: \n",
     false},
    {{"missing_module", "a module or library is missing",
      "Install it, or activate the right environment in trainer.setup.", REMEDY_NONE},
     "modulenotfounderror|importerror: |: no module named|error while loading shared libraries|"
     "error*cannot open shared object file|classnotfoundexception|noclassdeffounderror|"
     "unsatisfiedlinkerror|could not find or load main class|there is no package called|"
     "symbol lookup error",
     false},
    {{"missing_file", "a file is missing", "Check the path. Relative ones start from trainer.dir.",
      REMEDY_NONE},
     "filenotfounderror|filenotfoundexception|nosuchfileexception|no such file or directory|"
     ": command not found|error*does not appear to have a file named",
     false},
    {{"nan_loss", "the loss is not a finite number",
      "Lower the learning rate, clip the gradients or use more precision. With restart.onNan = "
      "rollback the run goes back to its last healthy checkpoint.",
      REMEDY_ROLL_BACK},
     "error*loss is nan|error*loss*became*nan|error*nan loss|error*nan in*loss|nanlossduring|"
     "model diverged with loss|loss is nan, stopping|loss is inf, stopping|"
     "invalid loss, terminating|error*returned nan values|error*minimum loss scale|"
     "exception*loss scale already at minimum|nan loss*abort|nan loss*stopping|nan loss*exiting",
     false},
    {{"nccl_timeout", "the ranks lost touch with each other",
      "One rank died, hung or skipped a collective call: see each one's output with `runner logs "
      "--rank`. env.NCCL_DEBUG = INFO shows network trouble.",
      REMEDY_RESTART},
     "collective operation timeout|watchdog caught*timeout|nccl*timed out|timeout at nccl work|"
     "nccl operations have failed or timed out|watchdog got stuck|error: *nccl*timeout|"
     "due to a collective timeout|error*timed out waiting*operation to complete",
     false},
    {{"exception", "the trainer raised an error",
      "`runner logs --errors` shows where it came from.", REMEDY_RESTART},
     "exception in thread \"main\"|terminate called |panicked at |check failed: |"
     "bin/luajit: |\npanic: |error executing job with overrides|"
     "assertion*failed|error in *) : |execution halted|[cuda error] at file|"
     ": error: unrecognized arguments|: error: the following arguments|: error: argument ",
     false},
    {{"signal", "the trainer was killed by a signal",
      "SIGKILL often comes from the kernel when memory runs out (see `dmesg`); SIGSEGV and SIGABRT "
      "mean a crash in native code.",
      REMEDY_RESTART},
     "segmentation fault|(core dumped)|signal *(sig*) received|exited on signal|"
     "terminated with signal|died with <signals.|killed by signal|: line * killed|"
     "fatal python error|exitcode: -|exitcode  : -|\nkilled\n|exits with return code = -|"
     "srun: error*: killed|srun: error*: aborted|srun: error*: bus error|zsh: killed|"
     ": line * illegal instruction|: line * bus error",
     false},
    {{"broken_save", "the last save is broken",
      "The trainer did not notice that it failed. Check the disk and its quota, then resume the "
      "run "
      "from the checkpoint before.",
      REMEDY_NONE},
     NULL,
     false},
    {{"stall", "the trainer stopped making progress",
      "It may be deadlocked or waiting for data. If it is only slow, raise restart.stall.",
      REMEDY_RESTART},
     NULL,
     false},
    {{0}, NULL, false},
};

const char causes_harmless[] =
    "warning:|[warn|[w |[i |nccl info|] warn| warn |warning -|warning]|: w |"
    "this is not a failure|will be used instead|retrying|falling back|attempting to recover|"
    "skipping batch|could not load dynamic library|ignoring|ignored|except |raise |"
    "enable device-side";

const char causes_trouble[] =
    "error|exception|warning|warn |fatal|critical|traceback|failed|failure|killed|abort|"
    "cancelled|panic|out of*memory";
