# shellcheck shell=bash disable=SC2154,SC2034 # it shares variables with scripts/test
# Builds and runs gpuext under a sanitizer, which leaves its reports in $run/sanitizer.PID.

# Puts a script in a program's place, which runs it after the words given.
wrap_program() {
    local program=$1
    shift
    mv "$program" "$program.real"
    printf '#!/bin/sh\nexec env %s "%s" "$@"\n' "$(printf '%q ' "$@")" "$program.real" >"$program"
    chmod 755 "$program"
}

# The server has to load AddressSanitizer before anything else, and every server is started through pg_ctl.
# It has to start first too: from within another library's constructor it can deadlock on the locale.
preload_in_servers() {
    mkdir -m 755 "$work/bin"
    ln -s "$("$PG_CONFIG" --bindir)/pg_ctl" "$work/bin/pg_ctl"
    gcc -shared -fPIC -Wl,-z,initfirst -o "$work/bin/first.so" -x c - <<<'
        void __asan_init(void);
        __attribute__((constructor)) static void start(void) { __asan_init(); }'
    wrap_program "$work/bin/pg_ctl" LD_PRELOAD="$(gcc -print-file-name=libasan.so) $work/bin/first.so"
    PATH=$work/bin:$PATH
}

# The argument is compute, address, thread or empty.  With address or thread, gcc warns of what is not so.
build_with_sanitizer() {
    local kind=$1 flags="-fsanitize=address,undefined -fno-omit-frame-pointer -O1 -g1" log=log_path=$run/sanitizer
    # The scripts that a test run starts then share this build.
    export TEST_SETTINGS=1 ASSERTIONS=${ASSERTIONS-1}
    case $kind in
    "") build_and_stage WERROR=1 ;;
    compute)
        have compute-sanitizer || die "compute-sanitizer is not on the PATH"
        build_and_stage WERROR=1
        wrap_program "$library_dir/gpuext-service" GPUEXT_EXACT_MEMORY=1 "$(command -v compute-sanitizer)" \
            --tool "${SANITIZER_TOOL:-memcheck}" --log-file "$run/sanitizer.%p"
        ;;
    address)
        build_and_stage NVCC= SERVICE_EXTRA="$flags" PG_EXTRA="$flags"
        export GPUEXT_SANITIZED=1 UBSAN_OPTIONS=$log:print_stacktrace=1
        export ASAN_OPTIONS=$log:detect_leaks=0:detect_stack_use_after_return=0:allocator_may_return_null=1
        preload_in_servers
        ;;
    thread)
        # The sanitizer cannot see how gcc's OpenMP library orders a team's work, so a session has one thread.
        # That leaves no helpers for the tests that share a grouping with them, and a calibration is too slow.
        unfit_tests='aggregate_property|calibrate'
        unfit_tests+=$(grep -l 'hash.* shared' "$repo"/expected/*.out | xargs basename -s .out | xargs printf '|^%s$')
        build_and_stage NVCC= SERVICE_EXTRA="-fsanitize=thread -O1 -g1"
        export GPUEXT_SANITIZED=1 TSAN_OPTIONS=$log:allocator_may_return_null=1 OMP_THREAD_LIMIT=1
        ;;
    esac
}

check_sanitizer_logs() {
    local logs
    mapfile -t logs < <(find "$run" -maxdepth 1 -name 'sanitizer.*')
    cat /dev/null "${logs[@]}" >"$work/reports"
    head -n 300 "$work/reports"
    if { [[ $1 != compute ]] || grep -qE 'SUMMARY: 0 (errors|hazards)' "$work/reports"; } &&
        ! grep -qvE 'COMPUTE-SANITIZER$|SUMMARY: 0 ' "$work/reports"; then
        echo "ok - the sanitizer reports nothing"
    else
        echo "not ok - the sanitizer"
    fi
}
