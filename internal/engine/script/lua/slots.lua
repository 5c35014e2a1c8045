-- Shares the free slots of a limited lock among its waiters, for queue.lua. If n slots are free, the
-- first n waiters are in turn, and each may take any of them. Nothing is stored about who was told
-- of which slot: every call works the turns out from the queue, the keys and the ledger.
--
-- A member of a limited lock's queue is one of three kinds, which its score tells apart:
--
--   ticket         a waiter
--   minus a slot   a holder that waits to put the key of that slot back, and wants no other
--   minus ticket   a waiter that has a slot here, and keeps its ticket in case the other masters refuse
--
-- Takes  what common.lua, release.lua and server.lua give, and as arguments the ledger and
--        what queue.lua knows of its queues
-- Gives  open_slots

local function open_slots(ledger, line)
  local SLOT = '__redfence__slot'
  local PAGE = 30 -- slots that one command reads; Redis reuses its memory for up to 32 arguments
  local CHOICE = 16 -- free slots that a refusal names, so that rivals seldom pick the same
  local DIGITS = { '0', '1', '2', '3', '4', '5', '6', '7', '8', '9' }
  local slots = {}

  -- These last for one call, which may have hundreds of requests about one name.
  local pages = {} -- by name, limit and first slot: the free slots of a page
  local changes, changed_names = {}, {} -- what slots.flush has to tell

  -- The key of the name that a slot's key belongs to, and the slot.
  function slots.parse(key)
    local from, to = find(key, SLOT, 1, true)
    if not from then
      return key, 0
    end
    return sub(key, 1, from - 1), tonumber(sub(key, to + 1))
  end

  local function limit_of(mode)
    return tonumber(sub(mode, 2))
  end

  local keys = {} -- every page reuses this list, since Lua is slow to grow one

  -- Returns the free slots among those of the page that begins at slot from.
  local function read_page(base, limit, from)
    local size, free = math.min(PAGE, limit - from), {}
    -- Formatting a number costs more than reading a key, so ten keys share one. A page begins at a multiple of ten.
    for tens = from, from + size - 1, 10 do
      local stem = base .. SLOT .. (tens > 0 and digits(tens / 10) or '')
      for unit = 1, math.min(10, limit - tens) do
        keys[tens - from + unit] = stem .. DIGITS[unit]
      end
    end
    if from == 0 then
      keys[1] = base
    end
    -- A key means that its slot is taken, whoever wrote it. A slot without one may have lost it by eviction,
    -- so it is free only if the ledger has no live entry for it either.
    if call('EXISTS', unpack(keys, 1, size)) < size then
      for i, text in ipairs(call('MGET', unpack(keys, 1, size))) do
        -- MGET also shows nothing for a key of another type.
        if not text and not ledger.end_of(keys[i]) and call('EXISTS', keys[i]) == 0 then
          free[#free + 1] = from + i - 1
        end
      end
    end
    return free
  end

  local function forget_page(base, slot)
    for _, read in pairs(pages[base] or {}) do
      read[slot - slot % PAGE] = nil
    end
  end

  -- Returns free slots from least on, other than those in the set kept, and stops once it has wanted
  -- or more. The search begins at the page of slot start and wraps round, so that callers spread out.
  local function search(base, limit, least, kept, start, wanted)
    pages[base] = pages[base] or {}
    pages[base][limit] = pages[base][limit] or {}
    local read, free, count = pages[base][limit], {}, math.ceil(limit / PAGE)
    local first_page = math.floor(start / PAGE)
    for page = first_page, first_page + count - 1 do
      local from = page % count * PAGE
      read[from] = read[from] or read_page(base, limit, from)
      for i = 1, #read[from] do
        local slot = read[from][i]
        if slot >= least and not kept[slot] then
          free[#free + 1] = slot
        end
      end
      if #free >= wanted then
        break
      end
    end
    return free
  end

  -- Returns what this call has changed about a name:
  --
  --   freed, released_by   the slots that were released, in order, and by slot the holder
  --   departures           how many more waiters may have come into turn for other reasons
  local function change_of(base)
    if not changes[base] then
      changes[base], changed_names[#changed_names + 1] = { freed = {}, released_by = {}, departures = 0 }, base
    end
    return changes[base]
  end

  -- Returns the head of a queue:
  --
  --   kept           the set of slots that holders wait to have back
  --   offset         how many members stand before the first waiter
  --   ticket, left   of the first live waiter, and the milliseconds until it counts as dead
  local function head_of(base, mode)
    local queue, head = base .. QUEUE .. mode, { kept = {} }
    local holders = call('ZRANGEBYSCORE', queue, digits(1 - limit_of(mode)), '0', 'WITHSCORES')
    for i = 1, #holders, 2 do
      if line.left(holders[i]) > 0 then
        head.kept[math.abs(tonumber(holders[i + 1]))] = true
      end
    end
    local size = call('ZCARD', queue)
    line.first(base, mode) -- drops the dead of the other two kinds
    head.offset = call('ZCOUNT', queue, '-inf', '0')
    head.left, head.ticket = select(2, line.first(base, mode, head.offset))
    local dropped = size - call('ZCARD', queue)
    if dropped > 0 then
      change_of(base).departures = change_of(base).departures + dropped
    end
    return head
  end

  -- The lowest slot that the owner of ticket may take. An earlier waiter with another limit has the first
  -- right to all of its own slots, or a smaller limit would never get one. Slot 0 is the name's own key,
  -- so its exclusive waiters come first.
  local function lowest_slot(base, mode, ticket)
    local lowest = line.first(base, '') and 1 or 0
    for _, other in ipairs(line.limits(base)) do
      if other ~= mode and (head_of(base, other).ticket or math.huge) < ticket then
        lowest = math.max(lowest, limit_of(other))
      end
    end
    return lowest
  end

  -- Returns nothing if the caller may have slot. Otherwise it returns the milliseconds until
  -- a waiter ahead may count as dead, and the slots that the caller may try instead.
  function slots.refuse(base, slot, is_free, mode, waiter, ticket)
    local limit, ahead, least, head = limit_of(mode), 0, 0, { kept = {} }
    if anyone_waits then
      local queue = base .. QUEUE .. mode
      head, least = head_of(base, mode), lowest_slot(base, mode, tonumber(ticket) or math.huge)
      ahead = (call('ZRANK', queue, waiter) or call('ZCARD', queue)) - head.offset
    end
    local fits = is_free and slot >= least and not head.kept[slot]
    if fits and ahead <= 0 then
      return nil
    end
    local free = least + ahead < limit and search(base, limit, least, head.kept, slot, ahead + (fits and 1 or CHOICE)) or {}
    local in_turn = #free > ahead
    if fits and in_turn then
      return nil
    end
    return head.left or line.PATIENCE, in_turn and { unpack(free, 1, math.min(#free, CHOICE)) } or {}
  end

  -- Says that a caller was granted slot. Until it leaves the queue, it is in nobody's way.
  function slots.granted(base, slot, mode, waiter)
    forget_page(base, slot)
    local ticket = waiter ~= '' and tonumber(call('ZSCORE', base .. QUEUE .. mode, waiter) or 0) or 0
    if ticket > 0 then
      call('ZADD', base .. QUEUE .. mode, digits(-ticket), waiter)
      if changes[base] and changes[base].released_by[slot] then
        -- The slot was meant for a waiter further back, who can now have the one that was meant for this waiter.
        changes[base].departures = changes[base].departures + 1
      elseif line.limits(base)[2] then
        change_of(base) -- it may have kept slots from the waiters of another limit
      end
    end
  end

  -- Whether a member of the queue is a waiter that has a slot here.
  function slots.is_served(base, mode, waiter)
    return tonumber(call('ZSCORE', base .. QUEUE .. mode, waiter) or 0) <= -limit_of(mode)
  end

  -- Says that a slot may have become free.
  function slots.freed(base, slot)
    forget_page(base, slot)
  end

  -- Says that the holder released has freed slot, or if that is '', that a waiter has gone.
  function slots.changed(base, slot, mode, released)
    local change = change_of(base)
    forget_page(base, slot)
    if released == '' then
      change.departures = change.departures + 1
      return
    end
    change.freed[#change.freed + 1], change.released_by[slot] = slot, released
    -- A waiter whose attempt has failed on the other masters gets its place back.
    local waiter = string.match(released, '^rf1 ([^ ]*)%.[^ .]* ')
    if waiter and limit_of(mode) and slots.is_served(base, mode, waiter) then
      local queue = base .. QUEUE .. mode
      pcall_redis('ZADD', queue, digits(-tonumber(call('ZSCORE', queue, waiter))), waiter)
    end
  end

  -- Tells the i-th waiter of the i-th free slot, if its turn has only just come. The slots that this call has
  -- freed count as the last ones, in the order of their releases. The waiters further ahead are then left to
  -- the slots that they were told of, and masters agree however the releases were divided into calls.
  local function tell(base, mode, change, everyone)
    local head, limit = head_of(base, mode), limit_of(mode)
    if not head.ticket then
      return
    end
    local waiting = call('ZCARD', base .. QUEUE .. mode) - head.offset
    local least, order, is_fresh = lowest_slot(base, mode, head.ticket), {}, {}
    for _, slot in ipairs(search(base, limit, least, head.kept, 0, waiting + #change.freed)) do
      if change.released_by[slot] then
        is_fresh[slot] = true
      else
        order[#order + 1] = slot
      end
    end
    local told = everyone and 0 or math.max(math.min(#order, waiting) - change.departures, 0)
    for _, slot in ipairs(change.freed) do
      if is_fresh[slot] then
        order[#order + 1], is_fresh[slot] = slot, nil
      end
    end
    if told < #order then
      local waiters = call('ZRANGE', base .. QUEUE .. mode, digits(head.offset + told), digits(head.offset + #order - 1))
      for i, waiter in ipairs(waiters) do
        local slot = order[told + i]
        line.publish(waiter, change.released_by[slot] or '', ' ' .. slot)
      end
    end
  end

  -- Tells those whose turn has come by the changes so far.
  function slots.flush()
    for _, base in ipairs(changed_names) do
      local limits = line.limits(base)
      for _, mode in ipairs(limits) do
        -- With several limits, one change can bring the turn of any number of waiters.
        tell(base, mode, changes[base], #limits > 1)
      end
    end
    changes, changed_names = {}, {}
  end

  return slots
end
