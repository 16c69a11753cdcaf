! halo [STEPS]
! Heat diffusion in a periodic box, by a 7-point stencil on a 3-D grid of images. It starts from a plane wave,
! which each step scales by a known factor, so one stale or misplaced face shows in the answer.
program halo
  use iso_fortran_env, only: output_unit, real64
  implicit none
  integer, parameter :: n = 32, low = 1, high = 2
  real(real64), parameter :: pi = acos(-1.0_real64), tolerance = 1e-11_real64
  real(real64), allocatable :: u(:,:,:,:)
  ! Faces travel packed. Steps alternate between two sets, so that one synchronization a step is enough.
  real(real64), allocatable :: inbox(:,:,:,:,:)[:]
  real(real64) :: wave_number(3), rate, error
  integer :: grid(3), position(3), neighbor(low:high, 3), steps, step, axis
  character(20) :: argument

  steps = 10000
  call get_command_argument(1, argument)
  if (argument /= '') read (argument, *) steps
  rate = min(0.1_real64, 10.0_real64 / steps)  ! The wave must outlast the run.

  grid = balanced_grid(num_images())
  position = modulo((this_image() - 1) / strides(), grid)
  do axis = 1, 3
    neighbor(:, axis) = [image_along(axis, -1), image_along(axis, 1)]
  end do
  wave_number = 2 * pi / (n * grid)

  allocate(u(0:n+1, 0:n+1, 0:n+1, 0:1), source=0.0_real64)
  allocate(inbox(n, n, low:high, 3, 0:1)[*])
  u(1:n, 1:n, 1:n, 0) = wave()
  do step = 0, steps - 1
    call exchange(u(:, :, :, mod(step, 2)), mod(step, 2))
    call diffuse(u(:, :, :, mod(step, 2)), u(:, :, :, mod(step + 1, 2)))
  end do

  error = sum((u(1:n, 1:n, 1:n, mod(steps, 2)) - (1 - 2 * rate * sum(1 - cos(wave_number)))**steps * wave())**2)
  call co_sum(error)
  error = sqrt(error / n**3 / num_images())
  if (.not. error < tolerance) error stop 'halo: FAILED'
  if (this_image() == 1) print '(a,es8.2,a)', 'halo: OK (error ', error, ')'
  flush (output_unit)

contains

  function balanced_grid(images) result(extents)
    integer, intent(in) :: images
    integer :: extents(3), remaining, d
    remaining = images
    do d = 1, 3
      extents(d) = 1
      do while (extents(d)**(4 - d) < remaining .or. mod(remaining, extents(d)) /= 0)
        extents(d) = extents(d) + 1
      end do
      remaining = remaining / extents(d)
    end do
    extents = extents(3:1:-1)  ! The last axis is the cheapest to pack.
  end function

  function strides()
    integer :: strides(3)
    strides = [1, grid(1), grid(1) * grid(2)]
  end function

  integer function image_along(direction, distance)
    integer, intent(in) :: direction, distance
    integer :: there(3)
    there = position
    there(direction) = there(direction) + distance
    image_along = 1 + sum(modulo(there, grid) * strides())
  end function

  function wave()
    real(real64) :: wave(n, n, n)
    integer :: i, j, k
    do concurrent (k = 1:n, j = 1:n, i = 1:n)
      wave(i, j, k) = sin(sum(wave_number * (n * position + [i, j, k])))
    end do
  end function

  subroutine send(face, side, direction, set)
    real(real64), intent(in) :: face(n, n)
    integer, intent(in) :: side, direction, set
    if (neighbor(side, direction) == this_image()) then
      inbox(:, :, low + high - side, direction, set) = face
    else
      inbox(:, :, low + high - side, direction, set)[neighbor(side, direction)] = face
    end if
  end subroutine

  subroutine exchange(field, set)
    real(real64), intent(inout) :: field(0:n+1, 0:n+1, 0:n+1)
    integer, intent(in) :: set
    integer, parameter :: edge(low:high) = [1, n], ghost(low:high) = [0, n + 1]
    integer :: side
    do side = low, high
      call send(field(edge(side), 1:n, 1:n), side, 1, set)
      call send(field(1:n, edge(side), 1:n), side, 2, set)
      call send(field(1:n, 1:n, edge(side)), side, 3, set)
    end do
    sync all
    do side = low, high
      field(ghost(side), 1:n, 1:n) = inbox(:, :, side, 1, set)
      field(1:n, ghost(side), 1:n) = inbox(:, :, side, 2, set)
      field(1:n, 1:n, ghost(side)) = inbox(:, :, side, 3, set)
    end do
  end subroutine

  subroutine diffuse(old, new)
    real(real64), intent(in) :: old(0:n+1, 0:n+1, 0:n+1)
    real(real64), intent(inout) :: new(0:n+1, 0:n+1, 0:n+1)
    new(1:n, 1:n, 1:n) = (1 - 6 * rate) * old(1:n, 1:n, 1:n) + rate * ( &
      old(0:n-1, 1:n, 1:n) + old(2:n+1, 1:n, 1:n) + &
      old(1:n, 0:n-1, 1:n) + old(1:n, 2:n+1, 1:n) + &
      old(1:n, 1:n, 0:n-1) + old(1:n, 1:n, 2:n+1))
  end subroutine

end program
