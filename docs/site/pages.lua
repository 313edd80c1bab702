-- Quarto runs this filter on every page and slide.

-- MathML without pandoc's copy of the TeX, which the search would show too.
local function mathml(kind, tex)
  tex = tex:gsub("\\log", "\\log\\,")  -- or no space follows it
  local page = pandoc.Pandoc({ pandoc.Plain({ pandoc.Math(kind, tex) }) })
  local html = pandoc.write(page, "html", { html_math_method = "mathml", wrap_text = "none" })
  -- A prime is raised already, so as a superscript it would be too small to read.
  html = html:gsub("<msup>(<mi>%a</mi>)<m[oi]>(\226\128[\178\179])</m[oi]></msup>", "<mrow>%1<mi>%2</mi></mrow>")
  return (html:gsub("<annotation.-</annotation>", ""))
end

-- Equations that stand side by side become separate pieces, so that they can wrap on a phone.
function Math(math)
  if math.mathtype == "InlineMath" then
    return pandoc.RawInline("html", mathml(math.mathtype, math.text))
  end
  local pieces = ""
  for tex in (math.text .. "\\qquad"):gmatch("(.-)\\qquad") do
    pieces = pieces .. "<span>" .. mathml(math.mathtype, tex) .. "</span>"
  end
  return pandoc.RawInline("html", '<span class="equations">' .. pieces .. "</span>")
end

-- The browser's tab shows a page's first heading, in place of its file's name.
function Pandoc(page)
  local heading = page.blocks:find_if(function(block) return block.t == "Header" end)
  if heading and not page.meta.title then
    page.meta.pagetitle = pandoc.utils.stringify(heading)
  end
  return page
end
