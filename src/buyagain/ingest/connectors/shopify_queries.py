"""What the connector asks of Shopify."""

from typing import NamedTuple


class Listing(NamedTuple):
    """A connection with at most one inside it. A page stays under the cost limit of 1,000."""

    label: str
    name: str
    first: int
    fields: str
    child: str = ""
    child_first: int = 0
    child_fields: str = ""

    def page_query(self, search: str) -> str:
        def connection(name: str, arguments: str, fields: str) -> str:
            return f"{name}({arguments}) {{ nodes {{ {fields} }} pageInfo {{ hasNextPage }} }}"

        inner = self.child and connection(
            self.child, f"first: {self.child_first}", self.child_fields
        )
        arguments = f"first: {self.first}" + (search and f', query: "{search}"')
        return f"{{ {connection(self.name, arguments, f'{self.fields} {inner}')} }}"

    def bulk_query(self, search: str) -> str:
        inner = self.child and f"{self.child} {{ edges {{ node {{ {self.child_fields} }} }} }}"
        arguments = search and f'(query: "{search}")'
        return f"{{ {self.name}{arguments} {{ edges {{ node {{ {self.fields} {inner} }} }} }} }}"


ORDERS = Listing(
    "orders", "orders", 9,
    """id name processedAt updatedAt cancelledAt displayFinancialStatus test sourceName tags
    email phone billingAddress { name phone } shippingAddress { phone } refunds { id }
    customer { defaultEmailAddress { emailAddress } defaultPhoneNumber { phoneNumber } }""",
    "lineItems", 10,
    """id sku name vendor quantity currentQuantity isGiftCard requiresShipping variant { id }
    sellingPlan { name } originalUnitPriceSet { shopMoney { amount } }
    discountAllocations { allocatedAmountSet { shopMoney { amount } } }""",
)  # fmt: skip
VARIANTS = Listing(
    "products", "productVariants", 60,
    """id sku title price availableForSale
    product { title handle status productType vendor isGiftCard onlineStoreUrl publishedAt
      category { name } featuredMedia { preview { image { url } } } }""",
    "media", 1, "id preview { image { url } }",
)  # fmt: skip
CUSTOMERS = Listing(
    "customers", "customers", 200,
    """id updatedAt defaultEmailAddress { emailAddress marketingState marketingUpdatedAt }
    defaultPhoneNumber { phoneNumber smsMarketingConsent { state updatedAt } }""",
)  # fmt: skip

# A bulk query cannot hold these: they are a connection inside a list.
_REFUNDED = "nodes { quantity lineItem { id } } pageInfo { hasNextPage endCursor }"
REFUNDS = f"""query ($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on Order {{
  refunds {{ id createdAt updatedAt refundLineItems(first: 15) {{ {_REFUNDED} }} }}
}} }} }}"""
ORDERS_PER_REFUND_QUERY = 20
LONG_REFUND = f"""query ($id: ID!, $after: String) {{
  refund(id: $id) {{ refundLineItems(first: 250, after: $after) {{ {_REFUNDED} }} }}
}}"""
DELETIONS = """query ($search: String!, $after: String) {
  events(first: 250, after: $after, query: $search) {
    nodes { action createdAt ... on BasicEvent { subjectId } } pageInfo { hasNextPage endCursor }
  }
}"""
