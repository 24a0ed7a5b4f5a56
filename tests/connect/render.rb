# Render a section with Shopify's Liquid. Standard input has the theme's objects as JSON.
require 'json'
require 'liquid'

module ThemeFilters
  def money(cents) = format('$%.2f', cents / 100.0)
  def image_url(image, options) = "#{image}?width=#{options.fetch('width')}"
end

class Stylesheet < Liquid::Raw
  def render_to_output_buffer(context, output) = super(context, output << '<style>') << '</style>'
end

class Schema < Liquid::Raw
  def render_to_output_buffer(_context, output) = output
end

Liquid::Template.register_tag('stylesheet', Stylesheet)
Liquid::Template.register_tag('schema', Schema)
template = Liquid::Template.parse(File.read(ARGV[0], encoding: 'UTF-8'), error_mode: :strict)
print template.render!(JSON.parse($stdin.read), filters: [ThemeFilters], strict_filters: true)
