module gpm-bench

go 1.23
