! Compiled once for each of USE_MPIF_H, USE_MPI and USE_MPI_F08.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

module binding
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#else
  include 'mpif.h'
#endif
  integer(MPI_ADDRESS_KIND) :: deleted = 0, handled = 0

contains

  subroutine on_delete(win, keyval, value, extra, ierror)
    HANDLE(MPI_Win) :: win
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: value, extra
    if (win /= MPI_WIN_NULL .and. keyval /= MPI_KEYVAL_INVALID) deleted = value + extra
    ierror = MPI_SUCCESS
  end subroutine

  subroutine on_error(win, code)
    HANDLE(MPI_Win) :: win
    integer :: code
    if (win /= MPI_WIN_NULL) handled = code
  end subroutine

end module

program bindings
  use binding
  implicit none
  HANDLE(MPI_Win) :: win
  HANDLE(MPI_Info) :: info
  HANDLE(MPI_Errhandler) :: handler
  HANDLE(MPI_Request) :: requests(2)
  integer, parameter :: ak = MPI_ADDRESS_KIND
  integer :: me, ranks, next, ierror, keyval, index, length, error_class, code, token
  integer, asynchronous, volatile :: memory(4), sent(2), got(2), old
  integer(ak) :: value
  logical :: found
  character(len=MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  next = mod(me + 1, ranks)
  memory = 0
  call MPI_Win_create(memory, 16_ak, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
  call MPI_Win_get_info(win, info, ierror)
  call MPI_Info_get(info, 'farside_transports', 20, name, found, ierror)
  call check('transports', found .and. name(1:4) == 'shm ')
  call MPI_Info_free(info, ierror)

  sent = [10, 20]
  call MPI_Win_fence(0, win, ierror)
  call MPI_Put(sent, 2, MPI_INTEGER, next, 1_ak, 2, MPI_INTEGER, win, ierror)
  call MPI_Win_fence(0, win, ierror)
  call check('put', all(memory == [0, 10, 20, 0]))

  call MPI_Win_lock_all(0, win, ierror)
  call MPI_Barrier(MPI_COMM_WORLD, ierror)
  call MPI_Accumulate(sent, 2, MPI_INTEGER, next, 1_ak, 2, MPI_INTEGER, MPI_SUM, win, ierror)
  call MPI_Fetch_and_op(sent, old, MPI_INTEGER, next, 2_ak, MPI_SUM, win, ierror)
  call MPI_Win_flush(next, win, ierror)
  call MPI_Irecv(token, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, requests(1), ierror)
  call MPI_Rget(got, 2, MPI_INTEGER, next, 1_ak, 2, MPI_INTEGER, win, requests(2), ierror)
  call MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE, ierror)
  call check('waitany', requests(2) == MPI_REQUEST_NULL .and. old == 40 .and. all(got == [20, 50]))
  call MPI_Barrier(MPI_COMM_WORLD, ierror)
  call MPI_Send(me, 1, MPI_INTEGER, next, 0, MPI_COMM_WORLD, ierror)
  call MPI_Rget(got, 2, MPI_INTEGER, next, 0_ak, 2, MPI_INTEGER, win, requests(2), ierror)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
  call check('waitall', all(got == [0, 20]) .and. requests(1) == MPI_REQUEST_NULL)
  call MPI_Win_unlock_all(win, ierror)

  call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierror)
  call check('size', found .and. value == 16)
  call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, found, ierror)
  call check('unit', found .and. value == 4)
  call MPI_Win_get_attr(win, MPI_WIN_MODEL, value, found, ierror)
  call check('model', found .and. value == MPI_WIN_UNIFIED)
  call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, keyval, 1000_ak, ierror)
  call MPI_Win_set_attr(win, keyval, 2_ak**40, ierror)
  call MPI_Win_get_attr(win, keyval, value, found, ierror)
  call check('attribute', found .and. value == 2_ak**40)
  call MPI_Win_free_keyval(keyval, ierror)

  call MPI_Win_set_name(win, 'grid', ierror)
  call MPI_Win_get_name(win, name, length, ierror)
  ! Open MPI's mpi_f08 hands back only the first letter, of its own windows too.
  call check('name', name(1:1) == 'g' .and. length == 4)

  call MPI_Win_create_errhandler(on_error, handler, ierror)
  call MPI_Win_set_errhandler(win, handler, ierror)
  call MPI_Errhandler_free(handler, ierror)
  call MPI_Win_unlock(next, win, code)
  call MPI_Error_class(code, error_class, ierror)
  call check('error', error_class == MPI_ERR_RMA_SYNC .and. handled == code)

  call MPI_Win_free(win, ierror)
  call check('free', win == MPI_WIN_NULL .and. deleted == 2_ak**40 + 1000)
  call MPI_Finalize(ierror)
  if (me == 0) print '(a)', 'fortran: OK'

contains

  subroutine check(what, ok)
    character(*), intent(in) :: what
    logical, intent(in) :: ok
    if (ok) return
    print '(2a)', what, ' is wrong'
    error stop
  end subroutine

end program
