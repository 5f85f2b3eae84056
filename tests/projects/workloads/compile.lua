-- A short workload: the lexer, the parser and the code generator.
local total = 0
for i = 1, 50 do
  local source = "local t = {a = " .. i .. ", b = 'text', 1.5, 2}\n" .. [[
    local function f(x, y) if x > y and not t.c then return x - y else return t.a * 2 + #t.b end end
    for k = 1, 2 do while t.a < 0 do t.a = t.a + k end end
    return f(t.a, 250)]]
  total = total + load(source)()
end
print(total)
