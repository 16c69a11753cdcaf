"""Prints the nanoseconds of one-sided calls from rank 0 to rank 1 through mpi4py.

It checks their effect. calls.f90 has the same cases.
"""

from array import array
from enum import Enum

from mpi4py import MPI


class Operation(Enum):
    PUT = "put + flush"
    GET = "get + flush"
    ACCUMULATE = "accumulate + flush"
    FETCH_AND_OP = "fetch-and-op + flush"
    PUT_AND_FENCE = "put + fence"


WORDS = 131072
SIZES = {"8 B": 1, "4 KB": 512, "1 MB": WORDS}
ROUNDS, ROUND_SECONDS = 5, 0.002
PEER = 1
INITIAL = array("l", range(1, WORDS + 1))
OPERAND = array("l", (3 * word for word in INITIAL))
comm = MPI.COMM_WORLD


def time_fences(win: MPI.Win, operand: memoryview, repeats: int) -> float:
    is_origin = comm.rank == 0
    win.Fence(MPI.MODE_NOPRECEDE)
    start = MPI.Wtime()
    for _ in range(repeats):
        if is_origin:
            win.Put(operand, PEER)
        win.Fence()
    seconds: float = MPI.Wtime() - start
    win.Fence(MPI.MODE_NOSUCCEED)
    return seconds


def time_flushes(
    win: MPI.Win, operation: Operation, fetched: memoryview, repeats: int
) -> float:
    operand = memoryview(OPERAND)[: len(fetched)]
    win.Lock(PEER, MPI.LOCK_SHARED)
    start = MPI.Wtime()
    # A loop for each, since a dispatch in Python would cost as much as the call.
    if operation is Operation.PUT:
        for _ in range(repeats):
            win.Put(operand, PEER)
            win.Flush(PEER)
    elif operation is Operation.GET:
        for _ in range(repeats):
            win.Get(fetched, PEER)
            win.Flush(PEER)
    elif operation is Operation.ACCUMULATE:
        for _ in range(repeats):
            win.Accumulate(operand, PEER)
            win.Flush(PEER)
    else:
        for _ in range(repeats):
            win.Fetch_and_op(operand, fetched, PEER)
            win.Flush(PEER)
    seconds: float = MPI.Wtime() - start
    win.Unlock(PEER)
    return seconds


def is_right(
    win: MPI.Win, operation: Operation, fetched: memoryview, done: int
) -> bool:
    length = len(fetched)
    due = INITIAL[:]
    if comm.rank == PEER and operation in (Operation.PUT, Operation.PUT_AND_FENCE):
        due[:length] = OPERAND[:length]
    elif comm.rank == PEER and operation is not Operation.GET:
        for i in range(length):
            due[i] += done * OPERAND[i]
    win.Lock(comm.rank)
    memory = win.tomemory().tobytes()
    win.Unlock(comm.rank)
    if memory != due.tobytes():
        return False
    if comm.rank == 0 and operation is Operation.GET:
        return fetched.tobytes() == INITIAL[:length].tobytes()
    if comm.rank == 0 and operation is Operation.FETCH_AND_OP:
        return fetched[0] == INITIAL[0] + (done - 1) * OPERAND[0]
    return True


def measure(win: MPI.Win, operation: Operation, length: int) -> float:
    fetched = memoryview(array("l", [0]) * length)
    win.Lock(comm.rank)
    win.tomemory()[:] = INITIAL.tobytes()
    win.Unlock(comm.rank)
    comm.Barrier()

    # A short round restarts the count: the long ones before it were only disturbed.
    repeats, done = 1, 0
    times: list[float] = []
    while len(times) < ROUNDS:
        seconds = 0.0
        if operation is Operation.PUT_AND_FENCE:
            seconds = time_fences(win, memoryview(OPERAND)[:length], repeats)
        elif comm.rank == 0:
            seconds = time_flushes(win, operation, fetched, repeats)
        seconds = comm.bcast(seconds)
        done += repeats
        if seconds < ROUND_SECONDS:
            repeats *= 2
            times.clear()
        else:
            times.append(seconds / repeats)

    if not is_right(win, operation, fetched, done):
        print(f"calls: FAILED in {operation.value}", flush=True)
        comm.Abort(1)
    comm.Barrier()
    return min(times)


def measure_all(win: MPI.Win, flavor: str) -> bool:
    """Frees the window, and returns whether Farside served it."""
    info = win.Get_info()
    is_served = "farside_transports" in info
    info.Free()
    for operation in Operation:
        is_small = operation in (Operation.FETCH_AND_OP, Operation.PUT_AND_FENCE)
        for size in ["8 B"] if is_small else SIZES:
            nanoseconds = 1e9 * measure(win, operation, SIZES[size])
            if comm.rank == 0:
                print(f"ns: {operation.value}, {size}, {flavor}: {nanoseconds:.1f}")
    win.Free()
    return is_served


served = measure_all(MPI.Win.Allocate(8 * WORDS, 8, comm=comm), "allocated")
served &= measure_all(MPI.Win.Create(INITIAL[:], 8, comm=comm), "created")
if comm.rank == 0:
    print("calls: OK, windows", "farside" if served else "host", flush=True)
