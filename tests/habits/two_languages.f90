! A window that Fortran makes and frees, and on which C puts. For two ranks.
program two_languages
  use mpi
  implicit none
  interface
    subroutine exchange_in_c(window) bind(c)
      integer, value :: window
    end subroutine
  end interface
  integer(kind=MPI_ADDRESS_KIND), parameter :: bytes = 4
  integer, volatile, save :: cell = 0
  integer :: window, ierror

  call MPI_Init(ierror)
  call MPI_Win_create(cell, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, ierror)
  call exchange_in_c(window)
  if (cell /= 42) error stop
  call MPI_Win_free(window, ierror)
  call MPI_Finalize(ierror)
end program
