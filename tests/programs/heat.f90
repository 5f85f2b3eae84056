! Heat spreads through a plate. It has the kinds of procedures and statements that Fortran has.
module plates
  implicit none
  type :: plate
    real, allocatable :: heat(:, :)
  contains
    procedure :: step
  end type
contains
  elemental real function clamp(value)
    real, intent(in) :: value
    clamp = max(0.0, min(value, 100.0))
  end function

  subroutine step(self, change)
    class(plate), intent(inout) :: self
    real, intent(out) :: change
    real, allocatable :: old(:, :)
    integer :: i, j
    old = self%heat
    do j = 2, size(old, 2) - 1
      do i = 2, size(old, 1) - 1
        self%heat(i, j) = around(i, j) / 4
      end do
    end do
    where (self%heat > 90) self%heat = clamp(self%heat)
    change = maxval(abs(self%heat - old))
  contains
    real function around(x, y)
      integer, intent(in) :: x, y
      around = old(x - 1, y) + old(x + 1, y) + old(x, y - 1) + old(x, y + 1)
    end function
  end subroutine

  subroutine never_called(self)
    type(plate), intent(inout) :: self
    if (allocated(self%heat)) deallocate (self%heat)
  end subroutine
end module

recursive subroutine legacy(depth)
  integer, intent(in) :: depth
  if (depth > 0) call legacy(depth - 1)
end subroutine

program simulate
  use plates
  implicit none
  type(plate) :: sheet
  real :: change
  integer :: turn
  allocate (sheet%heat(12, 12), source=0.0)
  sheet%heat(1, :) = 120
  do turn = 1, 500
    call sheet%step(change)
    select case (mod(turn, 50))
    case (0)
      print *, turn, change
    case (1:3)
      call legacy(2)
    case (77)
      call never_called(sheet)
    end select
    if (change < 0.01 .and. turn > 10) exit
  end do
  if (turn > 500) stop 1
end program
