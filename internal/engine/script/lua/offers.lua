-- Shares the free slots of a limited lock among its waiters, for queue.lua. If n
-- slots are free, the first n waiters may each take one, so all go in one round.
--
--   name .. OFFERS   hash: by waiter, the slot that it was told of, or SERVED
--
-- An offer keeps waiters from trying for the same slot. It binds none of them,
-- since masters that saw releases in different orders make different offers.
--
-- Takes  what common.lua and release.lua give, and as arguments the slots of
--        slots.lua and what queue.lua knows of its queues
-- Gives  open_offers

local function open_offers(slots, line)
  local OFFERS = '__redfence__offers'
  local SERVED = 'served' -- it has a slot here, and keeps its place in case the other masters refuse
  local KEPT = 'kept' -- stands for the holder that a slot is kept for
  local GAPS = 8 -- waiters without an offer, behind which no offer is expected
  local PAGE = 1024 -- waiters, well within what unpack takes
  local CHOICE = 16 -- free slots that a refusal shows, so that rivals seldom pick the same
  local offers = {}

  -- These last for one call, and are by name. A call may have hundreds of
  -- requests about one name, which share a plan until one of them outdates it.
  local plans, changes, changed_names = {}, {}, {}

  local function limit_of(mode)
    return tonumber(sub(mode, 2))
  end

  -- Returns a function that yields, in order, the waiters that have no slot yet.
  -- It notes in owners the slots that are kept for holders, who stand first with
  -- ticket 0 and want no other. The dead are dropped, except that one with an
  -- offer is only looked at once it is first, which saves a command for each offer.
  local function unserved(base, mode, owners)
    local from, size, at, ids, tickets, states, any = 0, 8, 0, nil, nil, nil, false
    return function()
      while true do
        if not ids or at == size then
          from, size, at = from + at, math.min(2 * size, PAGE), 0
          ids, tickets = line.page(base, mode, from, size)
          states = ids[1] and call('HMGET', base .. OFFERS, unpack(ids))
        end
        local id = ids[at + 1]
        if not id then
          return nil
        end
        at = at + 1
        local state = states[at]
        local left = any and state and line.PATIENCE or line.left(id)
        if left <= 0 then
          line.drop(base, mode, id)
          call('HDEL', base .. OFFERS, id)
          from = from - 1
        elseif tickets[at] == 0 then
          owners[tonumber(state or '') or -1] = KEPT
        elseif state ~= SERVED then
          any = true
          return { id = id, ticket = tickets[at], left = left, told = tonumber(state or '') }
        end
      end
    end
  end

  -- Returns a function from a ticket to the lowest slot that its owner may take.
  -- An earlier waiter with another limit has the first right to all of its own
  -- slots, or a smaller limit would never get one. Slot 0 is the name's own key,
  -- so its exclusive waiters come first.
  local function lowest_slots(base, mode)
    local lowest, rivals = line.first(base, '') and 1 or 0, {}
    for _, other in ipairs(line.limits(base)) do
      local front = other ~= mode and unserved(base, other, {})()
      if front then
        rivals[#rivals + 1] = { ticket = front.ticket, limit = limit_of(other) }
      end
    end
    return function(ticket)
      local slot = lowest
      for _, rival in ipairs(rivals) do
        if rival.ticket < ticket then
          slot = math.max(slot, rival.limit)
        end
      end
      return slot
    end
  end

  -- Returns free slots in rising order, and makes the list waiters no longer than
  -- that. It has the first of them to begin with, and following yields the rest.
  local function match(base, mode, plan, waiters, following)
    local least, wanted, free = plan.lowest(waiters[1].ticket), CHOICE, nil
    repeat
      free = slots.free(base, least, limit_of(mode), least, wanted, plan.owners)
      for _ = #waiters + 1, #free do
        waiters[#waiters + 1] = following()
      end
      local enough = #free < wanted or #waiters < #free
      wanted = 4 * wanted
    until enough
    for i = #waiters, #free + 1, -1 do
      plan.left, waiters[i] = math.min(plan.left, waiters[i].left), nil
    end
    return free
  end

  -- Tells the waiters of offers that are new, or whose slot has been freed again.
  local function announce(base, waiters, asker)
    local change, news = changes[base] or { freed = {}, quiet = {} }, {}
    for _, waiter in ipairs(waiters) do
      if waiter.slot ~= waiter.told or change.freed[waiter.slot] then
        change.freed[waiter.slot] = nil
        news[#news + 1] = waiter.id
        news[#news + 1] = digits(waiter.slot)
        if waiter.id ~= asker and not change.quiet[waiter.id] then
          line.tell(waiter.id, waiter.slot)
        end
      end
    end
    if news[1] then
      pcall_redis('HSET', base .. OFFERS, unpack(news)) -- a full master only tells them again
      call('PEXPIRE', base .. OFFERS, line.PATIENCE)
    end
  end

  -- Decides whose turn it is. A waiter that asks for a slot now is offered that
  -- one if possible, and learns of it by the reply. A plan has:
  --
  --   lowest   as lowest_slots returns
  --   turns    by waiter, its slot; and owners, by slot, its waiter
  --   free     the slots that were read and found free
  --   surplus  whether every waiter has a turn, so that a caller may take what is left
  --   left     the milliseconds until one of the first waiters may count as dead
  local function make_plan(base, mode, asker, asked)
    local plan = { lowest = lowest_slots(base, mode), turns = {}, owners = {}, free = {}, surplus = true, left = line.PATIENCE }
    local following, offered, waiters = unserved(base, mode, plan.owners), {}, {}

    local function offer(waiter, slot)
      if not waiter.slot and not plan.owners[slot] and slot >= plan.lowest(waiter.ticket) then
        waiter.slot, plan.owners[slot], plan.turns[waiter.id], offered[#offered + 1] = slot, waiter.id, slot, waiter
        plan.left = math.min(plan.left, waiter.left)
      end
    end

    -- Offers stand unread: a waiter whose slot has gone finds that out by its own
    -- attempt. Reading them would slow a master that is already behind. They are
    -- at the front, so the search for them ends after a few waiters that have none.
    for waiter in following do
      if waiter.told and waiter.id ~= asker then
        offer(waiter, waiter.told)
      end
      if not waiter.slot then
        waiters[#waiters + 1] = waiter
        if #waiters == GAPS then
          break
        end
      end
    end

    if waiters[1] then
      local is_free, at = {}, 1
      plan.free = match(base, mode, plan, waiters, following)
      plan.surplus = #waiters < #plan.free
      -- Slots go out in the order of their releases. Masters then make the same
      -- offers, however those releases were divided into calls on the way to each.
      local freed = changes[base] and changes[base].freed or {}
      table.sort(plan.free, function(a, b)
        local first, second = freed[a] or 0, freed[b] or 0
        return first < second or (first == second and a < b)
      end)
      for _, slot in ipairs(plan.free) do
        is_free[slot] = true
      end
      for _, waiter in ipairs(waiters) do
        if waiter.id ~= asker and is_free[waiter.told] then
          offer(waiter, waiter.told)
        end
      end
      for _, waiter in ipairs(waiters) do
        if waiter.id == asker and (is_free[asked] or is_free[waiter.told]) then
          offer(waiter, is_free[asked] and asked or waiter.told)
        end
      end
      for _, waiter in ipairs(waiters) do
        while not waiter.slot and plan.free[at] do
          offer(waiter, plan.free[at])
          at = at + 1
        end
      end
    end
    announce(base, offered, asker)
    return plan
  end

  local function plan_for(base, mode, asker, asked)
    plans[base] = plans[base] or {}
    plans[base][mode] = plans[base][mode] or make_plan(base, mode, asker, asked)
    return plans[base][mode]
  end

  -- If the waiter just before ticket is still without an offer, the milliseconds
  -- until it counts as dead. Then it is not this ticket's turn either, and most
  -- refusals need no plan. A slot that has become free is found by a waiter
  -- further ahead, whose plan tells all that have a turn.
  local function waits_behind(base, mode, ticket)
    local previous = line.before(base, mode, ticket)
    local left = previous and not call('HGET', base .. OFFERS, previous) and line.left(previous)
    return left and left > 0 and left
  end

  -- Says that a waiter is in line, and whether it is new there.
  function offers.joined(base, mode, waiter, ticket, new)
    if new then
      plans[base] = waits_behind(base, mode, ticket) and plans[base] or nil
    elseif offers.served(base, waiter) then
      offers.withdraw(base, waiter)
    end
  end

  -- Keeps a slot for its holder, who is in line to put its key back.
  function offers.keep(holder, base, slot)
    call('HSET', base .. OFFERS, holder, digits(slot))
    call('PEXPIRE', base .. OFFERS, line.PATIENCE)
    plans[base] = nil
  end

  -- Whether a waiter was granted a slot here.
  function offers.served(base, waiter)
    return call('HGET', base .. OFFERS, waiter) == SERVED
  end

  -- Forgets what a waiter was offered or granted.
  function offers.withdraw(base, waiter)
    if call('HDEL', base .. OFFERS, waiter) == 1 then
      plans[base] = nil
    end
  end

  -- Says that a waiter has gone, or the holder released has freed a slot. A waiter
  -- is not told of a slot that its own attempt freed, or it would never rest while
  -- that slot is free on a minority.
  function offers.changed(base, slot, released)
    if not changes[base] then
      changes[base], changed_names[#changed_names + 1] = { freed = {}, releases = 0, quiet = {} }, base
    end
    plans[base] = nil
    local waiter = string.match(released, '^rf1 ([^ ]*)%.[^ .]* ')
    if waiter then
      changes[base].quiet[waiter] = true
      offers.withdraw(base, waiter)
    end
    if released ~= '' then
      changes[base].releases = changes[base].releases + 1
      changes[base].freed[slot] = changes[base].releases
    end
  end

  -- Tells those whose turn has come by the changes so far.
  function offers.flush()
    for _, base in ipairs(changed_names) do
      for _, mode in ipairs(line.limits(base)) do
        plan_for(base, mode)
      end
    end
    changes, changed_names = {}, {}
  end

  -- If others have the right to slot, the milliseconds until that may have
  -- changed, and whether they have the right to every slot.
  function offers.ahead(base, slot, mode, waiter, ticket)
    if not anyone_waits or (waiter ~= '' and slot > 0 and tonumber(call('HGET', base .. OFFERS, waiter) or '') == slot) then
      return nil
    end
    local left = not changes[base] and not plans[base] and waits_behind(base, mode, ticket)
    if left and not call('HGET', base .. OFFERS, waiter) then
      return left, true
    end
    local plan = plan_for(base, mode, waiter, slot)
    local in_turn = plan.turns[waiter] or (plan.surplus and not plan.owners[slot])
    if not in_turn or plan.owners[slot] == KEPT or slot < plan.lowest(tonumber(ticket) or math.huge) then
      return plan.left
    end
  end

  -- Says that a caller was granted slot. Until it leaves, it is in nobody's way.
  function offers.granted(base, slot, mode, waiter)
    local plan = plans[base] and plans[base][mode]
    if waiter ~= '' then
      call('HSET', base .. OFFERS, waiter, SERVED)
      call('PEXPIRE', base .. OFFERS, line.PATIENCE)
    end
    local owner = plan and plan.owners[slot]
    if owner and owner ~= waiter then
      offers.withdraw(base, owner)
    end
    -- The slot that it was offered goes to another, and so do those that it kept from another limit.
    if (plan and plan.turns[waiter] and owner ~= waiter) or (waiter ~= '' and line.limits(base)[2]) then
      offers.changed(base, slot, '')
    end
  end

  -- What a caller who was refused slot may try next, as a character for each slot:
  -- '0' to try, '-' if it is free but offered to another, else '1'. It is '' if
  -- all free slots go to others.
  function offers.choices(base, slot, mode, waiter, ticket)
    local limit, plan = limit_of(mode), anyone_waits and plan_for(base, mode, waiter, slot)
    -- The waiter was offered this very slot, which has been taken since.
    if plan and plan.turns[waiter] == slot then
      offers.withdraw(base, waiter)
      plan = plan_for(base, mode, waiter, slot)
    end
    local least, owners = plan and plan.lowest(tonumber(ticket) or math.huge) or 0, plan and plan.owners or {}
    local in_turn = plan and plan.turns[waiter]
    if waiter ~= '' and not in_turn then
      -- Its offer is forgotten, so that it is told of the next one even if that is of the same slot.
      call('HDEL', base .. OFFERS, waiter)
    end
    if plan and not in_turn and not plan.surplus then
      return ''
    end
    local free = slots.free(base, least, limit, slot, CHOICE, owners)
    for choice, owner in pairs(in_turn and owners or {}) do
      if owner ~= KEPT and choice >= least then
        free[#free + 1] = choice
      end
    end
    table.sort(free)
    local parts, from = {}, 0
    for i, choice in ipairs(free) do
      parts[i], from = string.rep('1', choice - from) .. ((owners[choice] or waiter) == waiter and '0' or '-'), choice + 1
    end
    return table.concat(parts) .. string.rep('1', limit - from)
  end

  return offers
end
