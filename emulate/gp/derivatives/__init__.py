"""The covariances of a process's derivatives, which the kernels build from these parts."""
