! Prints the nanoseconds of one-sided calls from rank 0 to rank 1 through `use mpi`, and checks their effect.
! calls.py has the same cases.
program calls
  use iso_c_binding, only: c_f_pointer, c_null_ptr
  use iso_fortran_env, only: int64, output_unit, real64
  use mpi
  implicit none
  integer, parameter :: put = 1, get = 2, accumulate = 3, fetch_and_op = 4, put_and_fence = 5
  character(*), parameter :: names(5) = [character(20) :: &
    'put + flush', 'get + flush', 'accumulate + flush', 'fetch-and-op + flush', 'put + fence']
  integer, parameter :: words = 131072, counts(3) = [1, 512, words], rounds = 5, peer = 1
  character(*), parameter :: sizes(3) = [character(4) :: '8 B', '4 KB', '1 MB']
  real(real64), parameter :: round_seconds = 0.002_real64
  integer(MPI_ADDRESS_KIND), parameter :: bytes = 8 * words, at = 0
  integer(int64), pointer, contiguous, volatile :: memory(:)
  integer(int64), allocatable, volatile :: fetched(:)
  integer(int64), allocatable :: initial(:), operand(:)
  integer(MPI_ADDRESS_KIND) :: address
  integer :: rank, win, i, ierror
  logical :: is_served = .true.

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  allocate(initial(words), fetched(words))
  do i = 1, words
    initial(i) = i
  end do
  operand = 3 * initial

  call MPI_Win_allocate(bytes, 8, MPI_INFO_NULL, MPI_COMM_WORLD, address, win, ierror)
  call c_f_pointer(transfer(address, c_null_ptr), memory, [words])
  call measure_all('allocated')
  call MPI_Win_free(win, ierror)

  allocate(memory(words))
  call MPI_Win_create(memory, bytes, 8, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
  call measure_all('created')
  call MPI_Win_free(win, ierror)

  if (rank == 0) print '(2a)', 'calls: OK, windows ', trim(merge('farside', 'host   ', is_served))
  flush (output_unit)
  call MPI_Finalize(ierror)

contains

  subroutine measure_all(flavor)
    character(*), intent(in) :: flavor
    integer :: operation, s, info, length
    real(real64) :: seconds
    logical :: has_key
    call MPI_Win_get_info(win, info, ierror)
    call MPI_Info_get_valuelen(info, 'farside_transports', length, has_key, ierror)
    call MPI_Info_free(info, ierror)
    is_served = is_served .and. has_key
    do operation = put, put_and_fence
      do s = 1, merge(1, size(counts), operation >= fetch_and_op)
        seconds = measure(operation, counts(s))
        if (rank == 0) print '(7a,f0.1)', &
          'ns: ', trim(names(operation)), ', ', trim(sizes(s)), ', ', flavor, ': ', 1e9_real64 * seconds
      end do
    end do
  end subroutine

  real(real64) function measure(operation, length) result(best)
    integer, intent(in) :: operation, length
    integer :: repeats, done, round
    real(real64) :: seconds
    fetched = 0
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win, ierror)
    memory = initial
    call MPI_Win_unlock(rank, win, ierror)
    call MPI_Barrier(MPI_COMM_WORLD, ierror)

    ! A short round restarts the count: the long ones before it were only disturbed.
    repeats = 1
    done = 0
    round = 0
    best = huge(best)
    do while (round < rounds)
      seconds = timed(operation, length, repeats)
      done = done + repeats
      if (seconds < round_seconds) then
        repeats = 2 * repeats
        round = 0
      else
        best = min(best, seconds / repeats)
        round = round + 1
      end if
    end do
    call check(operation, length, done)
  end function

  ! Returns the seconds of rank 0 on every rank.
  real(real64) function timed(operation, length, repeats) result(seconds)
    integer, intent(in) :: operation, length, repeats
    integer :: r
    if (operation == put_and_fence) then
      call MPI_Win_fence(MPI_MODE_NOPRECEDE, win, ierror)
      seconds = MPI_Wtime()
      do r = 1, repeats
        if (rank == 0) call MPI_Put(operand, length, MPI_INTEGER8, peer, at, length, MPI_INTEGER8, win, ierror)
        call MPI_Win_fence(0, win, ierror)
      end do
      seconds = MPI_Wtime() - seconds
      call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, ierror)
    else if (rank == 0) then
      call MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win, ierror)
      seconds = MPI_Wtime()
      do r = 1, repeats
        select case (operation)
        case (put)
          call MPI_Put(operand, length, MPI_INTEGER8, peer, at, length, MPI_INTEGER8, win, ierror)
        case (get)
          call MPI_Get(fetched, length, MPI_INTEGER8, peer, at, length, MPI_INTEGER8, win, ierror)
        case (accumulate)
          call MPI_Accumulate(operand, length, MPI_INTEGER8, peer, at, length, MPI_INTEGER8, MPI_SUM, win, ierror)
        case (fetch_and_op)
          call MPI_Fetch_and_op(operand, fetched, MPI_INTEGER8, peer, at, MPI_SUM, win, ierror)
        end select
        call MPI_Win_flush(peer, win, ierror)
      end do
      seconds = MPI_Wtime() - seconds
      call MPI_Win_unlock(peer, win, ierror)
    end if
    call MPI_Bcast(seconds, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierror)
  end function

  subroutine check(operation, length, done)
    integer, intent(in) :: operation, length, done
    integer(int64), allocatable :: due(:)
    logical :: is_right
    allocate(due, source=initial)
    if (rank == peer) then
      if (operation == put .or. operation == put_and_fence) due(:length) = operand(:length)
      if (operation == accumulate .or. operation == fetch_and_op) due(:length) = due(:length) + done * operand(:length)
    end if
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win, ierror)
    is_right = all(memory == due)
    call MPI_Win_unlock(rank, win, ierror)
    if (rank == 0 .and. operation == get) is_right = is_right .and. all(fetched(:length) == initial(:length))
    if (rank == 0 .and. operation == fetch_and_op) is_right = is_right .and. fetched(1) == initial(1) + (done - 1) * operand(1)
    if (.not. is_right) error stop 'calls: FAILED in ' // trim(names(operation))
    call MPI_Barrier(MPI_COMM_WORLD, ierror)
  end subroutine

end program
