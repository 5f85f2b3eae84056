-- The long workload: arithmetic in the interpreter's loop, and little else.
local sum = 0
for i = 1, 40000000 do
  sum = (sum + i * 3) % 1000003
end
print(sum)
